// The official TypeScript client calls a served agent whose run is longer than the client's timeout.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const client = new Client({ name: "test", version: "1" });
await client.connect(new StreamableHTTPClientTransport(new URL(process.env.SERVER)));
const options = { timeout: 2000, ...(process.env.PROGRESS && { onprogress() {}, resetTimeoutOnProgress: true }) };
let result = await client.callTool({ name: "agent", arguments: { prompt: "go" } }, undefined, options);
let tickets = 0;
for (; result._meta["errand/ticket"]; tickets++) {
  result = await client.callTool({ name: "agent_answer", arguments: { ticket: result._meta["errand/ticket"] } }, undefined, options);
}
console.log(`${result.content[0].text}, ${tickets ? "with" : "without"} tickets`);
await client.close();
