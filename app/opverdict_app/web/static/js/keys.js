// `/` goes to the filter. A table, a chart or a list of links is one tab stop, and the arrow keys move within it.
{
  const FIELD = "input:not([type=checkbox], [type=hidden]), select, textarea"; // which has its own use for the arrows
  const GROUP = `main :is(table, ol, ul.card, .card:has(> .cause), .chart, nav.segmented, [data-arrows]:not(tbody)):not(:has(${FIELD}))`;
  const STOP = "a[href], button, summary, [type=checkbox], [tabindex='0']";
  const DOWN = { ArrowUp: -1, ArrowDown: 1, PageUp: -15, PageDown: 15 };
  const RIGHT = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity };

  const byId = (id) => document.getElementById(id);
  const stops = (part) => [...(part?.querySelectorAll(STOP) ?? [])].filter((each) => each.checkVisibility());
  const within = (list, index) => list[Math.max(0, Math.min(list.length - 1, index))];
  const results = () =>
    ["results", "cases", "matrix", "failures"].map(byId).find(Boolean) ??
    [...document.querySelectorAll("main > :is(section, .card)")].find((part) => stops(part).length);
  const firstResult = (part = results()) =>
    part?.querySelector(".point[tabindex='0'], .operators a, tbody a.case") ??
    stops(part?.querySelector("tbody"))[0] ??
    stops(part)[0];

  const destination = ({ key, target }) => {
    if (key === "/") return target.matches("textarea, input:not([type=radio], [type=checkbox])") ? null : byId("q");
    if (target === byId("q")) return key === "ArrowDown" ? firstResult() : null;
    const group = target.closest(GROUP);
    if (!group || !target.matches(STOP)) return null;
    const cell = group.rows && target.closest("th, td");
    if (key in RIGHT || (key in DOWN && !cell)) {
      const line = stops(cell?.parentElement ?? group);
      return within(line, line.indexOf(target) + (RIGHT[key] ?? DOWN[key]));
    }
    if (!(key in DOWN) || target.matches("pre")) return null;
    const rows = [...group.rows].filter((row) => row.querySelector(STOP) && row.checkVisibility());
    const from = rows.indexOf(cell.parentElement);
    if (from === 0 && DOWN[key] < 0) return byId("q");
    const row = within(rows, from + DOWN[key]);
    return stops(row.cells[cell.cellIndex])[0] ?? stops(row)[0];
  };

  const go = (next) => {
    next.focus({ preventScroll: true });
    next.select?.();
    next.scrollIntoView({ block: "nearest", inline: "nearest" });
  };

  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    // The browser then moves on from the group's end. No attribute changes, so a refresh has none to undo.
    if (event.key === "Tab") return stops(event.target.closest(GROUP)).at(event.shiftKey ? 0 : -1)?.focus({ preventScroll: true });
    const next = !(event.shiftKey && event.key !== "/") && destination(event);
    if (!next) return;
    event.preventDefault();
    go(next);
  });

  byId("skip").addEventListener("click", (event) => {
    const first = firstResult();
    if (!first) return;
    event.preventDefault();
    go(first);
  });
  const offerSkip = () => (byId("skip").hidden = !firstResult());
  document.querySelector(".skip").addEventListener("focus", offerSkip);

  document.addEventListener("focusin", ({ target }) => {
    const group = target.matches(":focus-visible") && target.closest(GROUP);
    byId("arrows").hidden = !group;
    if (target.matches(".point")) target.closest(".chart").dataset.readout = target.querySelector("title").textContent;
  });
  document.addEventListener("focusout", () => (byId("arrows").hidden = true));
}
