# Installs Playwright's MCP server, at the version that docs/guides/browser.md names: see test/services/browser-recipe.test.js.
playwright_home="$PWD/.cache/playwright-mcp"
playwright_mcp=$(grep -o '@playwright/mcp@[0-9.]*' docs/guides/browser.md)
grep -qs "\"version\": \"${playwright_mcp##*@}\"" "$playwright_home/node_modules/@playwright/mcp/package.json" ||
  npm install --silent --ignore-scripts --no-save --prefix "$playwright_home" "$playwright_mcp"
