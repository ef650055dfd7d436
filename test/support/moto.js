import { spawn } from "node:child_process";
import { once } from "node:events";
import { delimiter, join } from "node:path";

/**
 * Starts moto, a stand-in for AWS, on loopback. `config` is for a client of the SDK, and `env` for a process that makes
 * its own. Call `stop` when done.
 */
export async function startMoto() {
  const PATH = [join(import.meta.dirname, "../../.cache/moto/bin"), process.env.PATH].join(delimiter);
  const server = spawn("moto_server", ["-H", "127.0.0.1", "-p", "0"], {
    env: { PATH, AWS_EC2_METADATA_DISABLED: "true" },
    stdio: ["ignore", "ignore", "pipe"],
  });
  const endpoint = await new Promise((resolve, reject) => {
    let log = "";
    server.on("error", () => reject(new Error("moto_server is not on the PATH. Run: source .ci/services/moto.sh")));
    server.on("exit", () => reject(new Error(`moto did not start:\n${log}`)));
    server.stderr.setEncoding("utf8").on("data", (text) => {
      log = (log + text).slice(-4000);
      const address = /Running on (http:\/\/127\.0\.0\.1:\d+)\s/.exec(log)?.[1];
      if (address) resolve(address);
    });
  });
  const region = "us-east-1";
  return {
    endpoint,
    config: { endpoint, region, credentials: { accessKeyId: "testing", secretAccessKey: "testing" } },
    env: {
      AWS_ENDPOINT_URL: endpoint,
      AWS_REGION: region,
      AWS_ACCESS_KEY_ID: "testing",
      AWS_SECRET_ACCESS_KEY: "testing",
      AWS_EC2_METADATA_DISABLED: "true",
    },
    async stop() {
      if (server.kill("SIGKILL")) await once(server, "exit");
    },
  };
}
