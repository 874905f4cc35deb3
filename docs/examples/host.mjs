// A host that spawns pi with one session's servers, sends a prompt and prints the answer.
// Usage: node host.mjs GATEWAY_URL PROMPT
import { spawn } from "node:child_process";

const [url, prompt] = process.argv.slice(2);
const servers = [{ name: "agentproto", transport: "http", ref: url }];

const pi = spawn("pibridge", ["run", "--", "--mode", "rpc"], {
  env: { ...process.env, PIBRIDGE_CONFIG: JSON.stringify(servers) },
  stdio: ["pipe", "pipe", "inherit"],
});
pi.on("close", (status) => (process.exitCode = status ?? 1));
pi.stdin.on("error", () => {}); // the exit status says why pi left
pi.stdin.write(`${JSON.stringify({ type: "prompt", message: prompt })}\n`);

// Records end at a line feed only. readline would also split at U+2028.
let unread = "";
pi.stdout.setEncoding("utf8").on("data", (chunk) => {
  const lines = (unread + chunk).split("\n");
  unread = lines.pop() ?? "";
  for (const event of lines.map((line) => JSON.parse(line))) {
    if (event.type === "message_end" && event.message.role === "assistant") {
      for (const block of event.message.content) if (block.type === "text") process.stdout.write(`${block.text}\n`);
    }
    if (event.type === "agent_settled") pi.stdin.end();
  }
});
