// The preview's page: swaps reports in, and passes clicks to the extension.

import type { FromPage, PageState, ToPage } from "../src/messages";
import { Banner } from "./banner";
import { Changes } from "./changes";
import { Controls } from "./controls";
import { button, byId } from "./dom";
import { keepingView } from "./view";

const editor = acquireVsCodeApi<PageState>();
const send = (message: FromPage) => editor.postMessage(message);

const report = byId("report");
const progress = byId("progress");
const changes = new Changes(report, byId("changes"));
const controls = new Controls(refresh);
const banner = new Banner(byId("banner"), {
  refresh,
  chooseTarget: () => send({ type: "chooseTarget" }),
  reveal: (place) => send({ type: "reveal", place }),
});

function refresh(): void {
  send({ type: "refresh", workload: controls.workload });
}

function showReport({ html, subject, notice }: Extract<ToPage, { type: "report" }>): void {
  // A template's content is inert: nothing in it runs or loads.
  const template = document.createElement("template");
  template.innerHTML = html;
  const style = template.content.querySelector("style")?.textContent ?? "";
  const styleHolder = byId("report-style");
  if (styleHolder.textContent !== style) {
    styleHolder.textContent = style;
  }
  addActions(template.content);
  controls.showDefaults(template.content.querySelector("main")?.dataset ?? {});
  keepingView(report, () => {
    if (notice) {
      banner.showWarning(notice);
    } else {
      banner.hide();
    }
    report.replaceChildren(...template.content.querySelectorAll("main"));
  });
  changes.mark(subject);
}

function addActions(content: DocumentFragment): void {
  for (const reference of content.querySelectorAll("a[data-kind]")) {
    reference.setAttribute("tabindex", "0");
    reference.setAttribute("role", "link");
  }
  for (const gap of content.querySelectorAll<HTMLElement>("[data-gap]")) {
    const site = gap.dataset.gap ?? "";
    const draft = button("Draft rule", () => send({ type: "draftRule", site }));
    draft.className = "draft";
    draft.setAttribute("aria-label", `Draft rule for ${site}`);
    gap.after(draft);
    // In the drawing, the whole frame of a site with no rule is the button.
    gap.closest(".group")?.addEventListener("click", (event) => event.target === draft || draft.click());
  }
}

function receive(message: ToPage): void {
  progress.hidden = message.type !== "planning";
  if ("root" in message) {
    editor.setState({ root: message.root });
  }
  if (message.type === "workload") {
    controls.workload = message.workload;
  } else if (message.type === "report") {
    showReport(message);
  } else if (message.type === "failure") {
    report.querySelector(".waiting")?.remove();
    keepingView(report, () => banner.showFailure(message.notice, report.childElementCount > 0));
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
send({ type: "loaded" });
