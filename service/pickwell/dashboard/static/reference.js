// The API reference.

import { get, serviceUrl } from "./lib/api.js";

SwaggerUIBundle({
  // "Try it out" goes to the address that this page came from, with any path that a proxy adds.
  spec: { ...(await get("/openapi.json", { key: null })), servers: [{ url: serviceUrl }] },
  dom_id: "main",
  deepLinking: true,
  showExtensions: true,
  // Left to its default, Swagger UI sends the document's address to a validator.
  validatorUrl: null,
});
