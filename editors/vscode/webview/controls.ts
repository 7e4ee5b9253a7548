import type { Workload } from "../src/protocol";
import { byId } from "./dom";

/** The fields for concurrency and context. An empty one leaves the choice to the server, which also reads the context. */
export class Controls {
  private readonly concurrency = byId("concurrency") as HTMLInputElement;
  private readonly context = byId("context") as HTMLInputElement;

  constructor(onChange: () => void) {
    for (const field of [this.concurrency, this.context]) {
      field.addEventListener("change", () => field.reportValidity() && onChange());
    }
  }

  get workload(): Workload {
    return { concurrency: Number(validValue(this.concurrency)) || undefined, context: validValue(this.context) };
  }

  set workload({ concurrency, context }: Workload) {
    this.concurrency.value = String(concurrency ?? "");
    this.context.value = context ?? "";
  }

  /** An empty field shows the value that the report was made for. */
  showDefaults({ concurrency = "", context = "" }: DOMStringMap): void {
    this.concurrency.placeholder = concurrency;
    this.context.placeholder = context;
  }
}

function validValue(field: HTMLInputElement): string | undefined {
  return (field.validity.valid && field.value.trim()) || undefined;
}
