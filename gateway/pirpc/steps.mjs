// Runs in a child pi that has maxTurns. The gateway counts too, but its abort
// would arrive after the next model request has left.

/**
 * @param {import("@earendil-works/pi-coding-agent").ExtensionAPI} pi
 * @param {number} most
 */
export function limitSteps(pi, most) {
  let steps = 0;
  pi.on("before_agent_start", () => {
    steps = 0;
  });
  pi.on("turn_end", (event, ctx) => {
    if (event.toolResults.length > 0 && ++steps >= most) ctx.abort();
  });
}
