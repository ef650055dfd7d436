import { tmpdir } from "node:os";
import { join } from "node:path";

// A developer's own keys and settings must not reach a test, or it could call a real service.
for (const name of Object.keys(process.env)) {
  const ours = /^HOLDFAST_(?!TEST_)/.test(name);
  if (ours || /_API_KEY$|_BASE_URL$|^(OTEL|LANGFUSE|AWS|GOOGLE)_|^FORCE_COLOR$/.test(name)) delete process.env[name];
}
// Nor may their profiles, which hold keys too.
process.env.XDG_CONFIG_HOME = join(tmpdir(), `holdfast-test-config-${process.pid}`);
delete process.env.GITHUB_TOKEN;
