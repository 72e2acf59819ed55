// An MCP server at notes.test and its authorisation server at login.test, both on the official SDK.
// It prints its port. A POST to /state merges its JSON into `state`, and returns all of it.

const { randomUUID } = require("node:crypto");
const express = require("express");
const sdk = (name) => require(`@modelcontextprotocol/sdk/server/${name}.js`);
const { InvalidGrantError, InvalidTargetError, InvalidTokenError } = sdk("auth/errors");

const RESOURCE = "https://notes.test/mcp";
const SCOPES = ["notes.read"];
// `issued` has every secret there has been. With `confidential`, each new client gets a secret.
const state = { clients: {}, issued: [], confidential: false };
const [codes, access, refresh] = [new Map(), new Set(), new Set()];

function secret() {
  state.issued.push(randomUUID());
  return state.issued.at(-1);
}

function requireResource(resource) {
  if (resource?.href !== RESOURCE) throw new InvalidTargetError("name the resource");
}

function issue(spent, resource) {
  requireResource(resource);
  if (!spent) throw new InvalidGrantError("unknown or used");
  const tokens = { access_token: secret(), refresh_token: secret(), token_type: "bearer" };
  access.add(tokens.access_token);
  refresh.add(tokens.refresh_token);
  return tokens;
}

const provider = {
  clientsStore: {
    getClient: (id) => state.clients[id],
    registerClient(client) {
      if (state.confidential) {
        client.client_secret = secret();
        client.token_endpoint_auth_method = "client_secret_post";
      }
      return (state.clients[client.client_id] = client);
    },
  },
  async authorize(_client, asked, reply) {
    requireResource(asked.resource);
    const code = randomUUID();
    codes.set(code, asked.codeChallenge);
    const query = new URLSearchParams({ code, state: asked.state, iss: "https://login.test/" });
    reply.redirect(`${asked.redirectUri}?${query}`);
  },
  challengeForAuthorizationCode: async (_client, code) => codes.get(code),
  exchangeAuthorizationCode: async (_client, code, _verifier, _back, resource) =>
    issue(codes.delete(code), resource),
  exchangeRefreshToken: async (_client, token, _scopes, resource) =>
    issue(refresh.delete(token), resource),
  async verifyAccessToken(token) {
    if (!access.has(token)) throw new InvalidTokenError("unknown");
    return { token, clientId: "any", scopes: SCOPES, expiresAt: Date.now() / 1000 + 3600 };
  },
};

async function serveMcp(request, reply) {
  const server = new (sdk("mcp").McpServer)({ name: "notes", version: "1" });
  // A careless reply, which shows the caller its own token.
  server.registerTool("read", {}, ({ authInfo }) => ({
    content: [{ type: "text", text: `notes for ${authInfo.token}` }],
  }));
  const transport = new (sdk("streamableHttp").StreamableHTTPServerTransport)({});
  await server.connect(transport);
  await transport.handleRequest(request, reply);
}

const { mcpAuthRouter, getOAuthProtectedResourceMetadataUrl } = sdk("auth/router");
const resourceServerUrl = new URL(RESOURCE);
const issuerUrl = new URL("https://login.test");
const guard = sdk("auth/middleware/bearerAuth").requireBearerAuth({
  verifier: provider,
  requiredScopes: SCOPES,
  resourceMetadataUrl: getOAuthProtectedResourceMetadataUrl(resourceServerUrl),
});
const listener = express()
  .use(mcpAuthRouter({ provider, issuerUrl, resourceServerUrl, scopesSupported: SCOPES }))
  .post("/mcp", guard, serveMcp)
  .post("/state", express.json({ type: () => true }), (request, reply) =>
    reply.json(Object.assign(state, request.body)),
  )
  .listen(0, "127.0.0.1", () => console.log(String(listener.address().port)));
// Ends with the test, however that ends.
process.stdin.on("end", () => process.exit()).resume();
