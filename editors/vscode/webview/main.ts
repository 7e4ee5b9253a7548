// The preview's page: swaps reports in, and passes clicks to the extension.

import type { FromPage, PageState, ToPage } from "../src/messages";
import { Banner } from "./banner";
import { Changes } from "./changes";
import { byId } from "./dom";
import { keepingView } from "./view";

const editor = acquireVsCodeApi<PageState>();
const send = (message: FromPage) => editor.postMessage(message);

const report = byId("report");
const progress = byId("progress");
const banner = new Banner(byId("banner"), send);
const changes = new Changes(report, byId("changes"));

function showReport(html: string, target: string): void {
  // A template's content is inert: nothing in it runs or loads.
  const template = document.createElement("template");
  template.innerHTML = html;
  const style = template.content.querySelector("style")?.textContent ?? "";
  const styleHolder = byId("report-style");
  if (styleHolder.textContent !== style) {
    styleHolder.textContent = style;
  }
  for (const reference of template.content.querySelectorAll("a[data-kind]")) {
    reference.setAttribute("tabindex", "0");
    reference.setAttribute("role", "link");
  }
  keepingView(report, () => {
    banner.hide();
    report.replaceChildren(...template.content.querySelectorAll("main"));
  });
  changes.mark(target);
}

function receive(message: ToPage): void {
  progress.hidden = message.type !== "planning";
  if ("root" in message) {
    editor.setState({ root: message.root });
  }
  if (message.type === "report") {
    showReport(message.html, message.target);
  } else if (message.type === "failure") {
    report.querySelector(".waiting")?.remove();
    keepingView(report, () => banner.showFailure(message.failure, report.childElementCount > 0));
  } else if (message.type === "outdated") {
    keepingView(report, () => banner.showOutdated());
  }
}

function follow(event: Event): void {
  const reference = event.target instanceof Element ? event.target.closest<HTMLElement>("a[data-kind]") : null;
  const { kind, name } = reference?.dataset ?? {};
  if (kind && name) {
    send({ type: "definition", kind, name });
  }
}

report.addEventListener("click", follow);
report.addEventListener("keydown", (event) => {
  if (event.key === "Enter") {
    follow(event);
  }
});
window.addEventListener("message", (event: MessageEvent<ToPage>) => receive(event.data));
send({ type: "ready" });
