"""Nights of real agents that meet limits, sleep, follow-up turns and kills."""
