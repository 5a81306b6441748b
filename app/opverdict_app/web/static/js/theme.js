// Loaded before the page is drawn, so that a chosen theme never flashes the other.
{
  const root = document.documentElement;
  const system = () => (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  root.classList.add("scripted");

  document.addEventListener("click", (event) => {
    if (!event.target.closest("#theme")) return;
    const theme = (root.dataset.theme ?? system()) === "dark" ? "light" : "dark";
    // Choosing what the system has goes back to following the system.
    if (theme === system()) {
      delete root.dataset.theme;
      localStorage.removeItem("theme");
    } else {
      root.dataset.theme = theme;
      localStorage.setItem("theme", theme);
    }
  });

  const chosen = localStorage.getItem("theme");
  if (chosen) root.dataset.theme = chosen;
}
