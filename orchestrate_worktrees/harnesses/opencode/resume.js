// With -s it ignores --prompt. The interface has to send it, or it could miss the first dialog.
// The line that defines `folder` and `message` is put before this file for each run.

export default {
  id: "orchestrate-resume",
  tui: async ({ client }) => {
    // The workers that this one launches inherit its environment.
    if (!process.env.ORCHESTRATE_HOOK_LOG?.startsWith(`${folder}/`)) return
    const session = await client.session.get({ sessionID: message.sessionID })
    await client.session.promptAsync({ ...message, agent: session.data.agent })
  },
}
