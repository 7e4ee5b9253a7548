import type { Failure, FromPage } from "../src/messages";
import { button, counted, element } from "./dom";

/** Says why the report below is not that of the text in the editor. */
export class Banner {
  constructor(
    private readonly holder: HTMLElement,
    private readonly send: (message: FromPage) => void,
  ) {}

  showFailure({ reason, problems }: Failure, hasReport: boolean): void {
    const cause = problems.length > 0 ? `The registries have ${counted(problems.length, "error")}.` : "Planning failed.";
    const effect = hasReport ? "This is the last good report." : "There is no report yet.";
    const items = problems.map(({ place, message }, index) =>
      element("li", button(place, () => this.send({ type: "problem", index })), " ", ...withCode(message)),
    );
    const details = items.length > 0 ? element("ul", ...items) : element("p", ...withCode(reason));
    this.show("failure", element("strong", `${cause} ${effect}`), details);
  }

  showOutdated(): void {
    const refresh = button("Refresh", () => this.send({ type: "refresh" }));
    this.show("outdated", "The project has changed since this report. ", refresh);
  }

  hide(): void {
    this.holder.hidden = true;
  }

  private show(kind: string, ...content: (Node | string)[]): void {
    this.holder.className = kind;
    this.holder.replaceChildren(...content);
    this.holder.hidden = false;
  }
}

/** In the server's messages, pairs of backticks mark code. */
function withCode(message: string): (Node | string)[] {
  return message.split(/`([^`]+)`/).map((part, index) => (index % 2 === 1 ? element("code", part) : part));
}
