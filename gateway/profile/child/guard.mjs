// Runs in a child pi: registers its profile's tool modules, and holds it to its allowlist.

/** @typedef {import("@earendil-works/pi-coding-agent").ToolDefinition} Tool */

/**
 * @param {import("@earendil-works/pi-coding-agent").ExtensionAPI} pi
 * @param {string[]} allowed
 * @param {[name: string, module: {default?: unknown}][]} modules
 */
export async function guard(pi, allowed, modules) {
  // --tools decides what is declared. Scripts and other extensions can still reach more.
  pi.on("tool_call", ({ toolName }) =>
    allowed.includes(toolName) ? undefined : { block: true, reason: `${toolName} is not among this agent's tools.` },
  );
  // A module that fails here ends pi before any model request.
  const tools = await Promise.all(modules.map(([name, module]) => create(name, module.default)));
  // During load, pi would exit if one of the user's extensions has a tool of the same name.
  pi.on("session_start", () => {
    for (const tool of tools) pi.registerTool(tool);
  });
}

/**
 * @param {string} name
 * @param {unknown} factory
 * @returns {Promise<Tool>}
 */
async function create(name, factory) {
  try {
    const tool = typeof factory === "function" ? await factory(process.cwd()) : undefined;
    if (typeof tool?.execute !== "function" || !tool.parameters) {
      throw new Error("its default export must take the working folder and return a tool with parameters and execute");
    }
    return { label: name, description: name, ...tool, name };
  } catch (cause) {
    throw new Error(`tool module ${name}: ${cause instanceof Error ? cause.message : cause}`, { cause });
  }
}
