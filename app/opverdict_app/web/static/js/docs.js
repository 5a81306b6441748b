// Starts Swagger UI on our own document, in the dashboard's theme.
{
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  const followTheme = () =>
    root.classList.toggle("dark-mode", root.dataset.theme ? root.dataset.theme === "dark" : system.matches);
  followTheme();
  system.addEventListener("change", followTheme);
  new MutationObserver(followTheme).observe(root, { attributeFilter: ["data-theme"] });

  const viewer = document.getElementById("viewer");
  SwaggerUIBundle({
    domNode: viewer,
    url: "/api/v1/openapi.json",
    queryConfigEnabled: false, // or a link could show another's document, which would ask for a token
    validatorUrl: null,
    deepLinking: true,
    // Opening a route changes the address anyway, and screen readers stumble over a link inside its button.
    plugins: [{ components: { DeepLink: ({ text }) => text } }],
    defaultModelsExpandDepth: 0,
    onComplete: () => viewer.removeAttribute("aria-busy"),
  });
}
