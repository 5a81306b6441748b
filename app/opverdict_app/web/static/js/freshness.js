// A page never passes for an answer that it did not get.
{
  const PATIENCE_MS = 5000;
  const root = document.documentElement;
  const notice = document.getElementById("trouble");
  const [heading, cause, retry, signIn] = notice.querySelectorAll("strong, span, button, a");
  const isPoll = (ctx) => ctx.sourceElement.id === "poll";
  const put = (element, text) => element.textContent === text || (element.textContent = text); // or it is read out again
  let answeredAt = new Date();
  let wanted = null; // the address that the filter asked for, until it is shown

  const complain = (why, status) => {
    const stale = `Stale since ${answeredAt.toLocaleString([], { dateStyle: "medium", timeStyle: "medium" })}`;
    const isSignedOut = status === 401;
    root.dataset.trouble = isSignedOut ? "signed-out" : wanted ? "filter" : "stale";
    put(heading, isSignedOut ? "You are not signed in any more." : wanted ? "The filter was not applied." : `${stale}.`);
    put(cause, isSignedOut ? "" : why + (document.getElementById("poll") ? " This page keeps trying." : ""));
    signIn.search = new URLSearchParams({ next: wanted ?? location.pathname + location.search });
    signIn.hidden = !isSignedOut;
    retry.hidden = !wanted;
    notice.hidden = false;
    for (const mark of document.querySelectorAll(".live")) put(mark, "Stale");
  };
  const askAgain = () => wanted && document.getElementById("filter").requestSubmit();
  const on = (name, handle) => document.addEventListener(`htmx:${name}`, (event) => handle(event.detail.ctx, event));

  on("before:request", (ctx) => {
    if (!isPoll(ctx)) wanted = ctx.request.action;
    else if (wanted) ctx.request.action = ctx.replace = wanted; // its own address would bring the old rows back
    ctx.patience = setTimeout(() => complain("The service has not answered yet."), PATIENCE_MS);
  });
  on("finally:request", (ctx) => clearTimeout(ctx.patience));
  on("error", () => complain(navigator.onLine ? "The service cannot be reached." : "You are offline."));
  on("after:request", ({ text, response: { status } }, event) => {
    // Not by its status: a diff that waits for a run is a 409, and a proxy's own page may be a 200.
    if (status !== 401 && text.includes('<main id="main"') && !text.includes('id="error-detail"')) {
      [answeredAt, wanted, notice.hidden] = [new Date(), null, true];
      delete root.dataset.trouble;
      return;
    }
    event.preventDefault();
    const detail = new DOMParser().parseFromString(text, "text/html").getElementById("error-detail")?.textContent;
    const usual = status === 429 ? "There were too many requests." : `The answer had status ${status}, and was not this page.`;
    complain(detail ?? usual, status);
  });
  retry.addEventListener("click", askAgain);
  addEventListener("online", askAgain);

  // Some browsers keep a page for Back despite no-store, and its reader may have signed out since.
  addEventListener("pageshow", ({ persisted }) => {
    if (!persisted) return;
    document.body.replaceChildren();
    location.reload();
  });
}
