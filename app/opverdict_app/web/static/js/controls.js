// Copy buttons, and menus that close as a popover does.
{
  // Unlike navigator.clipboard, this exists on plain http too. If it is refused, the text stays selected.
  const copy = (button) => {
    const source = button.previousElementSibling;
    const asPlainText = (event) => {
      event.clipboardData.setData("text/plain", source.textContent);
      event.preventDefault();
    };
    getSelection().selectAllChildren(source);
    document.addEventListener("copy", asPlainText);
    button.textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl+C";
    document.removeEventListener("copy", asPlainText);
    button.addEventListener("blur", () => (button.textContent = "Copy"), { once: true });
    button.focus();
  };
  const openMenus = () => document.querySelectorAll("details.menu[open]");

  document.addEventListener("click", ({ target }) => {
    if (target.matches(".copyable > button")) copy(target);
    for (const menu of openMenus()) menu.open = menu.contains(target);
  });
  document.addEventListener("keydown", ({ key, target }) => {
    if (key !== "Escape") return;
    for (const menu of openMenus()) {
      if (menu.contains(target)) menu.querySelector("summary").focus();
      menu.open = false;
    }
  });
}
