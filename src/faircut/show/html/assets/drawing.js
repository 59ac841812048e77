// Showing the current policy. Text reaches the page only through textContent.

const one = (selector, within = document) => within.querySelector(selector);
const every = (selector, within = document) => [...within.querySelectorAll(selector)];
const payoffInputs = every("[data-payoff]");
const modeSwitches = every("[data-switch]");
const tracks = every(".track").map((element) => {
  const [mode, position] = [element.dataset.mode, Number(element.dataset.position)];
  const [input, handle] = [one("input", element), one(".handle", element)];
  return { element, mode, position, pieces: piecesOf(mode, position), input, handle };
});

const typedPayoffs = () => payoffInputs.map((input) => parseNumber(input.value));
const payoffsEdited = () =>
  payoffInputs.some((input) => parseNumber(input.value) !== Number(input.defaultValue));

function showVerdict(element, verdict, text) {
  element.dataset.verdict = verdict;
  element.textContent = text;
}

function show(element, value, text) {
  element.dataset.value = value ?? "";
  element.textContent = text;
}

function drawRule(track, rule) {
  const threshold = thresholdOf(track);
  const mixed = rule !== null && rule.length > 1;
  track.input.value = rule && !mixed ? threshold : "";
  track.input.placeholder = mixed ? "a mix" : state.mode.replace("per-", "by ");
  const mix = mixed ? rule.map((step) => `${step.threshold} (${percentText(step.share)})`) : [];
  one("output", track.element).textContent = mixed ? `Drawn by lot: ${mix.join(", ")}` : "";
  track.handle.hidden = rule === null;
  track.handle.style.left = `${100 * positionOf(threshold)}%`;
  track.handle.ariaValueNow = 100 * positionOf(threshold);
  track.handle.ariaValueText = threshold;
  const veils = (rule ?? []).map((step) => {
    const veil = document.createElement("i");
    const position = 100 * positionOf(step.threshold);
    if (data.reverse) veil.style.left = `${position}%`;
    else veil.style.right = `${100 - position}%`;
    veil.style.opacity = 1 - 0.34 ** step.share;
    if (mixed) veil.style[data.reverse ? "borderLeft" : "borderRight"] = "2px dashed #000";
    return veil;
  });
  one(".veils", track.element).replaceChildren(...veils);
}

function rocPoint(cells) {
  const [across, up] = [data.rates.fpr, data.rates.tpr].map((rate) => rateOf(rate, cells));
  return across === null || up === null ? null : [100 * across, 100 - 100 * up];
}

function drawRocCurve(track) {
  const cellsAt = (stop) => track.pieces.map((at) => cellsOf(data.pieces[at], plainRule(stop)));
  const points = ownStops(track).map((stop) => rocPoint(addCells(cellsAt(stop))));
  if (points[0]) one("polyline", track.element).setAttribute("points", points.join(" "));
  else one(".roc", track.element).hidden = true;
}

function drawCounts(track, cells) {
  for (const element of every("[data-cell]", track.element)) {
    const people = cells[CELLS.indexOf(element.dataset.cell)];
    show(element, people, countText(people));
  }
  for (const element of every("[data-rate]", track.element)) {
    const rate = data.rates[element.dataset.rate];
    const value = rateOf(rate, cells);
    show(element, value, value === null ? rate.lacks : percentText(value));
    element.classList.toggle("lacking", value === null);
  }
  const point = data.rates.tpr && rocPoint(cells);
  if (point) {
    one("circle", track.element).setAttribute("cx", point[0]);
    one("circle", track.element).setAttribute("cy", point[1]);
  }
}

function drawCriterion(element, decided) {
  const criterion = data.criteria[element.dataset.criterion];
  const value = worstValue(criterion, measuredPairs(criterion, data.compared, decided));
  const groups = data.compared.flatMap((set) => set.groups).map((pieces) => cellsIn(decided, pieces));
  const rates = criterion.metrics.map((name) => data.rates[name]);
  const lacking = groups.map((cells) => rates.find((rate) => rateOf(rate, cells) === null));
  const leftOut = lacking.filter(Boolean);
  let [text, remark] = ["undefined", `${leftOut[0]?.lacks} in ${leftOut.length} of the groups`];
  if (value !== null) {
    const limits = data.limits.filter(({ name }) => name === criterion.name);
    const marks = [...limits.map(({ limit }) => limit), criterion.kind === "ratio" ? 0.8 : 0];
    text = criterionText(criterion.kind, value, marks);
    remark = [criterion.kind === "gap" && "point gap", leftOut[0] && `${leftOut.length} left out`]
      .filter(Boolean)
      .join(", ");
  } else if (!leftOut.length) {
    remark = groups.length > 1 ? "every rate is zero" : "too few groups";
  }
  show(one("b", element), value, text);
  one("small", element).textContent = remark;
}

function drawLimits(checks) {
  every("[data-limit]").forEach((element, at) => {
    const { verdict, value, why } = checks[at];
    showVerdict(one(".verdict", element), verdict, VERDICT_WORDS[verdict]);
    show(one("b", element), value, checkedValueText(checks[at]));
    one(".why", element).textContent = why ? `; ${why}` : "";
  });
  const { verdict, text } = overallVerdict(checks);
  // A screen reader speaks this on each change, so it is left alone while it stays the same.
  if (one("#verdict").textContent !== text) showVerdict(one("#verdict"), verdict, text);
}

function drawPresetVerdicts() {
  for (const button of every("[data-preset]")) {
    const preset = data.presets[button.dataset.preset];
    const checks = checkLimits(decide(presetPolicy(preset)), preset);
    const { verdict, text } = overallVerdict(checks);
    showVerdict(one(".verdict", button), verdict, text);
  }
}

function drawProfit(decided) {
  const payoffs = typedPayoffs();
  payoffInputs.forEach((input, at) => (input.ariaInvalid = Number.isNaN(payoffs[at])));
  const unread = payoffInputs[payoffs.findIndex(Number.isNaN)];
  one("#payoff-problem").textContent = unread ? cannotRead(unread.value) : "";
  one("#edited").hidden = one("#edited-in-print").hidden = !payoffsEdited();
  one("#edited-in-print span").textContent = payoffInputs
    .map((input) => `${input.dataset.payoff}=${input.value.trim()}`)
    .join(", ");
  one("#profit-title").textContent = data.money || payoffsEdited() ? "Profit" : "Right decisions";
  const profit = profitOf(decided, payoffs);
  const opening = profitOf(decide(presetPolicy(data.presets[0])), payoffs);
  const change = profit - opening;
  let [text, remark] = ["undefined", "a payoff is not a number"];
  if (Number.isFinite(profit)) {
    const changed = Math.abs(change) > 1e-12 * Math.abs(opening);
    text = amountText(profit);
    remark = changed ? `${change > 0 ? "+" : ""}${amountText(change)} from the start` : "";
  }
  show(one("#profit"), profit, text);
  one("#profit-change").textContent = remark;
}

// This holds the threshold that each button for edited payoffs stands for.
const bestOf = new Map();

function drawBest() {
  const payoffs = typedPayoffs();
  one("#best").hidden = !payoffsEdited() || payoffs.some(Number.isNaN);
  if (one("#best").hidden) return;
  for (const button of every("[data-best]")) {
    const best = bestThreshold(payoffs, button.dataset.best === "limited" ? () => true : isTotal);
    bestOf.set(button, best);
    button.disabled = best === undefined;
    one("b", button).textContent = best ?? "none found";
  }
}

function drawControls(policy) {
  // A preset that a search found is the best only for the payoffs that the search had.
  const isCurrent = !payoffsEdited() || currentPreset()?.role === "audited";
  for (const button of every("[data-preset]")) {
    button.ariaPressed = isCurrent && Number(button.dataset.preset) === state.preset;
  }
  for (const row of every("[data-searched]")) row.hidden = payoffsEdited();
  for (const button of every("[data-best]")) {
    button.ariaPressed = state.mode === "single" && state.single === bestOf.get(button);
  }
  for (const input of modeSwitches) input.checked = input.dataset.switch === state.mode;
  one("#legal").hidden = state.mode !== "per-group";
  one("#expected").hidden = !policy.rules.some((rule) => rule.length > 1);
  one("#how-to-apply").hidden = true;
  one("#download-warning").hidden = true;
}

function draw() {
  const policy = currentPolicy();
  const decided = decide(policy);
  for (const track of tracks) {
    drawRule(track, ruleOf(track));
    drawCounts(track, cellsIn(decided, track.pieces));
  }
  for (const element of every("[data-criterion]")) drawCriterion(element, decided);
  if (data.limits.length) drawLimits(checkLimits(decided, currentPreset()));
  if (payoffInputs.length) drawProfit(decided);
  drawControls(policy);
}
