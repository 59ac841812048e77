// The explorer's controls.

function moveAndDraw(track, threshold) {
  move(track, threshold);
  draw();
}

function onTyped(track) {
  const typed = track.input.value;
  const wanted = parseThreshold(typed);
  let message = cannotRead(typed);
  if (Number.isNaN(wanted)) {
    draw();
  } else {
    const found = snap(stopsOf(track), wanted);
    moveAndDraw(track, found);
    const why = data.hasEveryScore
      ? `which selects the same people as ${wanted}`
      : `the nearest with exact counts here. ${wanted} itself may select other people`;
    message = found === wanted ? "" : `Moved to ${found}, ${why}.`;
  }
  one("output", track.element).textContent = message;
}

function onPayoffs() {
  drawBest();
  draw();
}

function onPointer(track, event) {
  if (track.handle.hidden) return;
  const box = event.currentTarget.getBoundingClientRect();
  const position = (event.clientX - box.left) / box.width;
  const stops = stopsOf(track);
  const ends = data.reverse ? ["nobody", "everybody"] : ["everybody", "nobody"];
  const distance = (stop) => Math.abs(positionOf(stop) - position) + 1e-9 * ends.includes(stop);
  const beyond = position < 0 || position > 1;
  moveAndDraw(track, beyond ? ends[Number(position > 1)] : nearest(stops, distance));
}

function onKey(track, event) {
  const ascending = data.reverse ? stopsOf(track) : [...stopsOf(track)].reverse();
  const far = Math.ceil(ascending.length / 20);
  const near = event.shiftKey ? far : 1;
  const steps = {
    ArrowLeft: -near, ArrowDown: -near, ArrowRight: near, ArrowUp: near,
    PageDown: -far, PageUp: far, Home: -Infinity, End: Infinity,
  }[event.key];
  if (!steps || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const from = ascending.indexOf(snap(stopsOf(track), thresholdOf(track)));
  moveAndDraw(track, ascending[Math.max(0, Math.min(from + steps, ascending.length - 1))]);
}

// The readout sticks to the top of the window, where it could cover what has the focus.
function keepInView(element) {
  const readout = one(".readout");
  const covered = readout.getBoundingClientRect().bottom - element.getBoundingClientRect().top;
  if (covered > 0 && element.matches(":focus-visible") && !readout.contains(element)) {
    scrollBy(0, -covered - 12);
  }
}

function on(selector, event, change) {
  for (const element of every(selector)) element.addEventListener(event, () => change(element));
}

for (const track of tracks) {
  const bars = one(".bars", track.element);
  bars.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    bars.setPointerCapture(event.pointerId);
    // A finger may be starting to scroll, so it moves the threshold only by sliding or tapping.
    if (event.pointerType !== "touch") onPointer(track, event);
  });
  bars.addEventListener("pointermove", (event) => {
    const sideways = Math.abs(event.movementX) > Math.abs(event.movementY);
    const sliding = event.pointerType !== "touch" || sideways;
    if (sliding && bars.hasPointerCapture(event.pointerId)) onPointer(track, event);
  });
  bars.addEventListener("click", (event) => {
    if (event.pointerType === "touch") onPointer(track, event);
    track.handle.focus({ preventScroll: true });
  });
  track.handle.addEventListener("keydown", (event) => onKey(track, event));
  track.input.addEventListener("change", () => onTyped(track));
  if (data.rates.tpr) drawRocCurve(track);
}
on("[data-preset]", "click", (button) => {
  choosePreset(Number(button.dataset.preset));
  draw();
});
on("[data-switch]", "change", (input) => {
  chooseMode(input.checked ? input.dataset.switch : "single");
  draw();
});
on("[data-best]", "click", (button) => moveAndDraw(tracks[0], bestOf.get(button)));
on("[data-payoff]", "input", onPayoffs);
on("#restore", "click", () => {
  for (const input of payoffInputs) input.value = input.defaultValue;
  onPayoffs();
});
on("#download", "click", askToDownload);
on("#download-anyway", "click", download);
on("#download-cancel", "click", closeWarning);
on(".board", "focusin", () => requestAnimationFrame(() => keepInView(document.activeElement)));

if (data.limits.length) drawPresetVerdicts();
choosePreset(0);
draw();
document.documentElement.classList.add("scripted");
