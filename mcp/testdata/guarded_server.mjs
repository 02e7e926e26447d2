// A server on the official TypeScript SDK, behind the authorization server oidc-provider. It prints its URL.
// Access tokens last two seconds, each refresh token works once, and POST /revoke ends the login.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import Provider from "oidc-provider";

async function listen() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  return [server, `http://127.0.0.1:${server.address().port}`];
}
const [authServer, issuer] = await listen(), [mcpServer, origin] = await listen(), resource = `${origin}/mcp`;

const provider = new Provider(issuer, {
  scopes: ["book"],
  issueRefreshToken: () => true,
  expiresWithSession: () => false,
  clockTolerance: 0,
  features: {
    devInteractions: { enabled: false },
    registration: { enabled: true },
    resourceIndicators: { getResourceServerInfo: () => ({ scope: "book", accessTokenTTL: 2, accessTokenFormat: "opaque" }) },
  },
});
let grantId;
authServer.on("request", async (req, res) => {
  if (!req.url.startsWith("/interaction/")) return provider.callback()(req, res);
  const { params } = await provider.interactionDetails(req, res); // the person signs in and agrees
  const grant = new provider.Grant({ accountId: "ann", clientId: params.client_id });
  grant.addOIDCScope("book");
  grant.addResourceScope(resource, "book");
  grantId = await grant.save();
  await provider.interactionFinished(req, res, { login: { accountId: "ann" }, consent: { grantId } });
});

const sessions = new Map();
async function newSession() {
  const server = new McpServer({ name: "guarded", version: "1" });
  server.registerTool("book", {}, async () => {
    // With no related request, this goes out on the session's own stream.
    const { content } = await server.server.elicitInput({
      message: "Which day?", requestedSchema: { type: "object", properties: { day: { type: "integer" } } },
    });
    return { content: [{ type: "text", text: `booked day ${content.day}` }] };
  });
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: randomUUID, onsessioninitialized: (id) => sessions.set(id, transport) });
  await server.connect(transport);
  return transport;
}
mcpServer.on("request", async (req, res) => {
  if (req.url === "/revoke") {
    await Promise.all([provider.AccessToken.revokeByGrantId(grantId), provider.RefreshToken.revokeByGrantId(grantId)]);
    return res.end();
  }
  if (req.url === "/.well-known/oauth-protected-resource/mcp") {
    return res.setHeader("Content-Type", "application/json").end(JSON.stringify({ resource, authorization_servers: [issuer], scopes_supported: ["book"] }));
  }
  const token = await provider.AccessToken.find(req.headers.authorization?.slice("Bearer ".length));
  if (token?.aud !== resource) return res.writeHead(401, { "WWW-Authenticate": "Bearer" }).end();
  await (sessions.get(req.headers["mcp-session-id"]) ?? (await newSession())).handleRequest(req, res);
});
console.log(resource);
