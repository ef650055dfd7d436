// With its telemetry off, promptfoo still reports that it is off. This keeps every connection on this machine.
import { Socket } from "node:net";

const { connect } = Socket.prototype;
Socket.prototype.connect = function (...args) {
  const [first, second] = args.flat();
  const host = typeof first === "object" ? first.host : second;
  if (host === "127.0.0.1") return connect.apply(this, args);
  process.nextTick(() => this.destroy(new Error(`${host} is not on loopback.`)));
  return this;
};
