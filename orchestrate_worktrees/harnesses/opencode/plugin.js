// Settings alone cannot put our rules both before and after the user's, and an agent's own rules would beat them.
// The line that defines `ours` is put before this file for each run.

import { appendFileSync, readFileSync, writeFileSync } from "node:fs"
import { relative, resolve } from "node:path"

const table = (rules) => (typeof rules === "string" ? { "*": rules } : { ...rules })

// The last rule that matches wins. The user's blanket "ask" is the question that the worker's level answers.
function ordered(first, rules) {
  const theirs = table(rules)
  delete theirs["**"]
  for (const name of ["*", "bash", "edit"]) {
    if (!(name in theirs) || ours.full) continue
    theirs[name] = table(theirs[name])
    if (theirs[name]["*"] === "ask") delete theirs[name]["*"]
  }
  return { ...first, ...theirs, ...ours.last }
}

// opencode would let any allowed command, or none at all, redirect into any file.
function redirects(command) {
  for (const allowed of ours.redirecting) command = `${command} `.replaceAll(`${allowed} `, " ")
  command = command.replace(/>&[12](?=[\s;&|]|$)|> ?\/dev\/null(?=[\s;&|]|$)/g, "")
  return command.includes(">") && !/^([^<>#$`'"\\]|'[^']*'|"[^"$`\\]*")*$/.test(command)
}

const subagents = new Set()

// In the shape of `opencode run --format json`, which prints only a part of this.
function report(type, sessionID, fields) {
  const subagent = subagents.has(sessionID)
  const line = JSON.stringify({ type, sessionID, subagent, ...fields }) + "\n"
  if (!ours.headless) appendFileSync(process.env.ORCHESTRATE_HOOK_LOG, line)
  else if (type === "retry" || (subagent && ["tool_use", "step_finish"].includes(type))) process.stdout.write(line)
}

const summaries = new Set() // the messages in which it compacts the conversation

function reportPart({ sessionID, type, ...part }) {
  if (summaries.has(part.messageID)) part = { ...part, time: null, reason: "compacted" }
  if (type === "text" && part.time?.end) report("text", sessionID, { part })
  if (type === "step-finish") report("step_finish", sessionID, { part })
  if (type === "tool" && part.state.status === (part.tool === "invalid" ? "completed" : "error")) {
    const { input, error } = part.state
    report("tool_use", sessionID, { part: { tool: part.tool, state: { input, error } } })
  }
}

export const Orchestrate = async () => ({
  config: async (config) => {
    // By now it has added this line to the project's settings, which would count as the worker's change.
    for (const path of ours.withoutSchema)
      writeFileSync(path, readFileSync(path, "utf8").replace(/^\{\n  "\$schema": "[^"]*",/, "{"))
    const servers = ours.full ? [] : Object.keys(config.mcp ?? {})
    const mcp = Object.fromEntries(servers.map((name) => [`${name.replace(/[^\w-]/g, "_")}_* *`, "ask"]))
    config.permission = ordered({ ...mcp, ...ours.first }, config.permission)
    for (const agent of Object.values(config.agent ?? {})) agent.permission = ordered({}, agent.permission)
    config.instructions = [...(config.instructions ?? []), ...ours.instructions]
    // Or a refusal would end the run, with exit code 0 and no answer.
    if (ours.headless) config.experimental = { ...config.experimental, continue_loop_on_deny: true }
  },
  "tool.execute.before": async ({ tool }, { args }) => {
    if (ours.tools && !ours.tools.includes(tool)) throw new Error(`This worker may not use ${tool}.`)
    if (ours.full) return
    // No rule allows the command `:`, so this makes opencode ask.
    if (tool === "bash" && redirects(args.command)) args.command = `: redirects; ${args.command}`
    for (const [, path] of (args.patchText ?? "").matchAll(/\*\*\* Move to:(.*)/g)) {
      if (relative(ours.worktree, resolve(ours.worktree, path.trim())).startsWith("../"))
        throw new Error("This worker may not move a file out of its worktree.")
    }
  },
  event: async ({ event: { type, properties: given } }) => {
    if (/^session\.(created|updated)$/.test(type) && given.info.parentID) subagents.add(given.info.id)
    if (type === "message.updated" && given.info.summary === true) summaries.add(given.info.id)
    if (type === "message.part.updated") reportPart(given.part)
    if (type === "session.status") report(given.status.type, given.sessionID, given.status)
    if (type === "session.error") {
      const { message, statusCode } = given.error.data ?? {}
      report("error", given.sessionID, { error: { name: given.error.name, data: { message, statusCode } } })
    }
    if (type === "question.asked") report("question", given.sessionID, { id: given.id, ...given.questions[0] })
    if (type === "permission.asked" && !ours.full) {
      const what = `${given.permission} ${given.metadata?.command ?? given.patterns.join(", ")}`
      report("permission", given.sessionID, { id: given.id, what })
    }
    if (/^(permission|question)\.(replied|rejected)$/.test(type))
      report("reply", given.sessionID, { id: given.requestID })
  },
})
