import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { gunzipSync } from "node:zlib";
import { onTestFinished } from "vitest";

const plain = ({ arrayValue, intValue, ...value }) =>
  arrayValue ? arrayValue.values.map(plain) : intValue === undefined ? Object.values(value)[0] : Number(intValue);
const mapOf = (attributes) => Object.fromEntries(attributes.map(({ key, value }) => [key, plain(value)]));

/** A receiver of OTLP as JSON, on loopback. `respond` gives a request's status, or nothing to leave it hanging. */
export async function collector(respond = () => 200) {
  const [requests, spans] = [[], []];
  const server = createServer(async (request, response) => {
    const { url, headers } = request;
    const raw = await buffer(request).catch(() => Buffer.alloc(0));
    const body = headers["content-encoding"] === "gzip" ? gunzipSync(raw) : raw;
    const status = respond(requests.push({ url, headers, body }));
    if (status === 200 && headers["content-type"] === "application/json") {
      for (const { resource, scopeSpans } of JSON.parse(body).resourceSpans) {
        for (const span of scopeSpans.flatMap((scope) => scope.spans))
          spans.push({ ...span, attributes: mapOf(span.attributes), resource: mapOf(resource.attributes) });
      }
    }
    if (status) response.writeHead(status, { "content-type": "application/json" }).end("{}");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const stop = () => new Promise((resolve) => server.close(resolve).closeAllConnections());
  onTestFinished(stop);
  const url = `http://127.0.0.1:${server.address().port}`;
  const env = { OTEL_EXPORTER_OTLP_ENDPOINT: url, OTEL_EXPORTER_OTLP_PROTOCOL: "http/json" };
  return { url, env, requests, spans, stop };
}
