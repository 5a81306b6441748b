// A sign-in link's secret is in the fragment. It waits for a click, since some previews run scripts.
{
  const takeLink = () => {
    if (!/^#[0-9a-f]{64}$/.test(location.hash)) return;
    document.querySelector("#token").value = location.hash;
    history.replaceState(null, "", location.pathname + location.search);
    for (const part of document.querySelectorAll("[data-way]")) part.hidden = part.dataset.way !== "link";
    document.querySelector(".sign-in button").focus();
  };
  takeLink();
  addEventListener("hashchange", takeLink);
}
