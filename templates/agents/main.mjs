// Shows a gateway's agents in pi: a panel, the footer's spend, and /agents.
import { registerAgentsCommand } from "./command.mjs";
import { Panel } from "./panel.mjs";

/** @param {import("@earendil-works/pi-coding-agent").ExtensionAPI} pi */
export default function agents(pi) {
  /** @type {Panel | undefined} */
  let panel;
  pi.on("session_start", (_event, context) => {
    panel?.close();
    panel = context.hasUI ? new Panel(context) : undefined;
  });
  pi.on("session_shutdown", () => panel?.close());
  registerAgentsCommand(pi, () => panel?.sessions ?? []);
}
