"""A model of untidy use: random repositories, workers and users, and the promises that must hold through it all."""
