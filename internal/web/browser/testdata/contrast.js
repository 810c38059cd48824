// Returns the texts whose contrast with what is behind them is below WCAG's 4.5.
(() => {
  const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const known = new Map();
  function luminance(layers) {
    if (!known.has(String(layers))) {
      for (const colour of ["white", ...layers]) {
        pen.fillStyle = colour;
        pen.fillRect(0, 0, 1, 1);
      }
      const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((v) => (v <= 10 ? v / 255 / 12.92 : ((v / 255 + 0.055) / 1.055) ** 2.4));
      known.set(String(layers), 0.2126 * r + 0.7152 * g + 0.0722 * b);
    }
    return known.get(String(layers));
  }
  const faults = new Set();
  function check(what, colour, behind) {
    const [a, b] = [luminance([...behind, colour]) + 0.05, luminance(behind) + 0.05];
    const ratio = Math.max(a / b, b / a);
    if (ratio < 4.5) faults.add(`${what}: ${ratio.toFixed(2)}`);
  }
  for (const element of document.body.querySelectorAll("*")) {
    const hasText = [...element.childNodes].some((node) => node instanceof Text && node.data.trim());
    if (!(hasText || element.matches("input, select")) || !element.checkVisibility()) continue;
    const styles = [];
    for (let at = element; at; at = at.parentElement) styles.unshift(getComputedStyle(at));
    const behind = styles.map((style) => style.backgroundColor);
    const stripes = styles.flatMap((style) => style.backgroundImage.match(/(rgba?|color)\([^)]*\)/g) ?? []);
    const what = `${element.localName}.${element.className} in .${element.parentElement.className}`;
    for (const stripe of ["transparent", ...stripes]) check(what, getComputedStyle(element).color, [...behind, stripe]);
    if (element.placeholder) check(`placeholder of ${what}`, getComputedStyle(element, "::placeholder").color, behind);
  }
  // The numbers in a grid's cells are drawn on a canvas.
  const probe = document.body.appendChild(document.createElement("i"));
  for (const tone of ["good", "moving", "waiting", "leaving", "bad", "done", "idle"]) {
    probe.style.color = `var(--on-${tone}, var(--card))`;
    probe.style.background = `var(--${tone})`;
    check(`a ${tone} cell`, getComputedStyle(probe).color, [getComputedStyle(probe).backgroundColor]);
  }
  probe.remove();
  return [...faults];
})();
