// The page is whole without this. It adds the values under the pointer, and follows a run that is training.
const tip = document.body.appendChild(document.createElement("div"));
tip.className = "tip";
tip.hidden = true;

function line(text, className = "") {
  return Object.assign(document.createElement("div"), { textContent: text, className });
}

for (const plot of document.querySelectorAll("svg[data-x]")) {
  const series = [...plot.querySelectorAll("g[data-values]:not(.faint)")].map((group) => ({
    name: group.dataset.name,
    style: group.getAttribute("class"),
    values: JSON.parse(group.dataset.values),
    places: [...group.querySelector("polyline").points].map((point) => point.x),
  }));
  const show = (event) => {
    const box = plot.getBoundingClientRect();
    const across = (100 * (event.clientX - box.left)) / box.width;
    const lines = series.map(({ name, style, values, places }) => {
      const distances = places.map((place) => Math.abs(place - across));
      const [x, y] = values[distances.indexOf(Math.min(...distances))];
      return line(`${name} ${y} at ${plot.dataset.x} ${x}`, `key ${style}`);
    });
    tip.replaceChildren(...lines);
    tip.hidden = false;
    const widest = document.documentElement.clientWidth - tip.offsetWidth - 8;
    tip.style.left = `${Math.max(8, Math.min(event.clientX + 14, widest))}px`;
    tip.style.top = `${Math.max(8, event.clientY - tip.offsetHeight - 14)}px`;
  };
  plot.addEventListener("pointermove", show);
  plot.addEventListener("pointerdown", show);
  plot.addEventListener("pointerleave", (event) => (tip.hidden = event.pointerType === "mouse"));
}
addEventListener("scroll", () => (tip.hidden = true));

// A copy that was sent to somebody is old, and stays still.
if (document.querySelector(".status.running") && Date.now() / 1000 - document.body.dataset.written < 3600) {
  setInterval(() => {
    const isInUse = !tip.hidden || document.querySelector("details[open]") || String(getSelection());
    if (!document.hidden && !isInUse) location.reload();
  }, 15000);
}
