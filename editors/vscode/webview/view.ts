// Keeps what the reader is looking at in place while the content is replaced.

/** Runs `change`, then restores what is unfolded, the tables' sideways scroll and the place on the page. */
export function keepingView(report: HTMLElement, change: () => void): void {
  const folds = new Map([...report.querySelectorAll("details")].map(({ id, open }) => [id, open]));
  const sideways = [...report.querySelectorAll(".scroll[id]")].map(({ id, scrollLeft }) => ({ id, scrollLeft }));
  const anchor = window.scrollY > 0 ? sectionInView(report) : undefined;
  const { scrollY } = window;

  change();

  for (const fold of report.querySelectorAll("details")) {
    fold.open = folds.get(fold.id) ?? fold.open;
  }
  for (const { id, scrollLeft } of sideways) {
    document.getElementById(id)?.scrollTo({ left: scrollLeft });
  }
  // Sections above may have grown or shrunk, so the section is a better guide than the offset.
  const section = anchor && document.getElementById(anchor.id);
  window.scrollTo({ top: section ? window.scrollY + section.getBoundingClientRect().top - anchor.top : scrollY });
}

function sectionInView(report: HTMLElement): { id: string; top: number } | undefined {
  const section = [...report.querySelectorAll("section[id]:not(:has(details)), details[id]")].find((each) => each.getBoundingClientRect().bottom > 0);
  return section && { id: section.id, top: section.getBoundingClientRect().top };
}
