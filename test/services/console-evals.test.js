import { expect, test } from "vitest";
import { evaluated, sorter, tickets } from "../evals/support.js";
import { served, shop } from "../server/support.js";
import { PHONE, useConsole } from "../support/console.js";

const visit = useConsole();

test("the console shows an eval's variants side by side, and its rows as text, to those who may read all runs", async () => {
  const { "holdfast.yaml": settings, ".env": tokens } = shop({ model: "openai/good", server: {} });
  const keys = { variants: { today: {}, cheap: { model: "openai/lazy" } }, require: { right: 0.9 } };
  const data = `${tickets(44)}<img src=x onerror=alert(1)>,other\n`;
  const { here, run } = await evaluated(keys, { "holdfast.yaml": settings, "evals/tickets.csv": data }, (request) =>
    request.last.text.includes("<img") ? { status: 400, message: "<b>No.</b>" } : sorter(request),
  );
  here.write({ ".env": here.read(".env") + tokens });
  const [{ id }] = (await run()).evals;
  const { url } = await served(here);

  const { page, see, button, accessible } = await visit(url, "vera", { at: "evals" });
  await see("right: today 0.978, cheap 0.489");
  await accessible();
  await page.getByRole("link", { name: "triage" }).click();
  const cells = page.getByRole("row", { name: /^right/ }).getByRole("cell");
  await see("22 rows changed");
  expect(await cells.allInnerTexts()).toEqual([
    expect.stringMatching(/^0.978 0.884 to 0.996$/),
    expect.stringMatching(/^0.489.*Below required.*Worse.*p < 0.001; up in 0, down in 22$/s),
  ]);
  await see("right 0, down from 1");
  await accessible();

  await page.getByRole("link", { name: "Next" }).click();
  await see("Row 43");
  expect(await page.getByRole("heading", { name: /^Row/ }).allInnerTexts()).toEqual(["Row 41", "Row 43"]);
  await button("Failed").click();
  await see("<img src=x onerror=alert(1)>");
  await see("<b>No.</b>");

  const phone = await visit(url, "vera", { at: `evals/${id}?rows=failed`, ...PHONE });
  await phone.see("Failed with request_refused");
  expect(await phone.page.evaluate(() => document.documentElement.scrollWidth)).toBe(PHONE.viewport.width);
  await phone.accessible();
  await phone.open("evals/ev_lost");
  await phone.see("There is no such eval");

  for (const path of ["", `/${id}`, `/${id}/rows`]) {
    const headers = { authorization: "Bearer token-of-rita" };
    expect((await fetch(`${url}/v1/evals${path}`, { headers })).status).toBe(403);
  }
});
