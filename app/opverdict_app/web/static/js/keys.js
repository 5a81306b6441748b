// `/` goes to the filter, and the arrow keys move through the matrix.
{
  const STEPS = {
    ArrowUp: [-1, 0],
    ArrowDown: [1, 0],
    ArrowLeft: [0, -1],
    ArrowRight: [0, 1],
    PageUp: [-15, 0],
    PageDown: [15, 0],
    Home: [0, -Infinity],
    End: [0, Infinity],
  };
  const within = (list, index) => list[Math.max(0, Math.min(list.length - 1, index))];

  const destination = ({ key, target }) => {
    const filter = document.getElementById("q");
    const rows = document.querySelector("[data-arrows]")?.rows;
    if (key === "/") return target.matches("textarea, input:not([type=radio])") ? null : filter;
    if (!rows?.length || !STEPS[key]) return null;
    if (target === filter) return key === "ArrowDown" ? rows[0].querySelector("a") : null;
    const cell = target.closest("[data-arrows] > tr > *");
    if (!cell) return null;
    const [down, right] = STEPS[key];
    const from = cell.parentElement.sectionRowIndex;
    if (from === 0 && down < 0) return filter;
    return within(within(rows, from + down).cells, cell.cellIndex + right).querySelector("a");
  };

  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const next = destination(event);
    if (!next) return;
    event.preventDefault();
    next.focus({ preventScroll: true });
    next.select?.();
    next.scrollIntoView({ block: "nearest", inline: "nearest" });
  });
}
