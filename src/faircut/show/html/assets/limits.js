// Whether a policy keeps each limit, by the rules of `faircut audit --observed`.
// A verdict is "met", "broken", "open" if the data cannot tell, or "unchecked".

// Rates of whole counts are compared exactly. Other figures carry rounding error, and may pass a
// limit by its tolerance.

// How far a low rate a/b and a high rate c/d go past the limit p/q, up to a positive factor.
const EXCESS = {
  gap: (a, b, c, d, p, q) => (c * b - a * d) * q - p * b * d,
  ratio: (a, b, c, d, p, q) => p * c * b - a * q * d,
  min: (a, b, c, d, p, q) => p * b - a * q,
  max: (a, b, c, d, p, q) => c * q - p * d,
};
const VALUE = {
  gap: (low, high) => high - low,
  ratio: (low, high) => (high > 0 ? low / high : null),
  min: (low) => low,
  max: (low, high) => high,
};

// The positions of the groups that are set against each other. The first may be the one behind.
function pairsOf({ kind, oneSided }, size, reference) {
  const all = [...Array(size).keys()];
  if (kind === "min" || kind === "max") return all.map((at) => [at, at]);
  const others = (at) => all.filter((other) => other !== at);
  if (reference === null) return all.flatMap((at) => others(at).map((other) => [at, other]));
  const behind = others(reference).map((other) => [other, reference]);
  return oneSided ? behind : [...behind, ...behind.map(([other]) => [reference, other])];
}

// A group's rate, and the least and the most that its blank outcomes could make it.
function measure(rate, cells, bounded) {
  const at = (filled) => ({ rate, cells: filled, value: rateOf(rate, filled) });
  const [tp, fp, fn, tn, selected, others] = cells;
  const fillings = (bounded ? [[0, 0], [0, 1], [1, 0], [1, 1]] : [])
    .map(([one, two]) => [one * selected, two * others])
    .map(([one, two]) => at([tp + one, fp + selected - one, fn + two, tn + others - two, 0, 0]))
    .filter((filling) => filling.value !== null)
    .sort((first, second) => first.value - second.value);
  const known = at(cells);
  return { known, least: fillings[0] ?? known, most: fillings.at(-1) ?? known };
}

// For each metric of a criterion, its pairs of measured groups over all the strata.
function measuredPairs(criterion, compared, decided) {
  return criterion.metrics.map((metric) =>
    compared.flatMap(({ groups, reference }) => {
      const measured = groups.map((pieces) =>
        measure(data.rates[metric], cellsIn(decided, pieces), criterion.bounded),
      );
      const pairs = pairsOf(criterion, groups.length, reference);
      return pairs.map(([low, high]) => [measured[low], measured[high]]);
    }),
  );
}

const isDefined = (pair) => pair.every((group) => group.known.value !== null);

// The worst value among the pairs. It is null if one of the metrics has no value.
function worstValue({ kind }, byMetric) {
  const worse = kind === "gap" || kind === "max" ? Math.max : Math.min;
  const values = byMetric.map((pairs) =>
    pairs
      .filter(isDefined)
      .map(([low, high]) => VALUE[kind](low.known.value, high.known.value))
      .filter((value) => value !== null),
  );
  if (values.some((found) => !found.length)) return null;
  return values.flat().reduce((worst, value) => worse(worst, value));
}

function breaks(limit, low, high) {
  if (low.value === null || high.value === null) return false;
  const excess = EXCESS[limit.kind](low.value, 1, high.value, 1, limit.limit, 1);
  const isWhole = () => [...low.cells, ...high.cells].every(Number.isSafeInteger);
  if (Math.abs(excess) > limit.tolerance || !isWhole()) return excess > limit.tolerance;
  const fractions = [low, high].flatMap(({ rate, cells }) => exactRateOf(rate, cells));
  return EXCESS[limit.kind](...fractions, ...limit.fraction.map(BigInt)) > 0n;
}

function checkRequirement(limit, decided) {
  const byMetric = measuredPairs(limit, limit.compared, decided);
  const [pairs, value] = [byMetric.flat(), worstValue(limit, byMetric)];
  const brokenBy = (lower, higher) =>
    pairs.some(([low, high]) => breaks(limit, low[lower], high[higher]));
  if (brokenBy("known", "known") && brokenBy("most", "least")) return { verdict: "broken", value };
  const open = (why) => ({ verdict: "open", value, why });
  if (brokenBy("least", "most")) return open("it depends on the blank outcomes");
  if (!pairs.length) return open("too few groups");
  if (!pairs.every(isDefined)) return open("a group's rate is undefined");
  if (value === null) return { ...open("every rate is zero"), isUnbroken: true };
  return limit.incomplete ? open("some people cannot be compared") : { verdict: "met", value };
}

const isTotal = ({ kind }) => kind === "capacity" || kind === "budget";

function checkTotal(limit, decided) {
  const used = ({ cells, spent }) => (limit.kind === "budget" ? spent[limit.position] : selectedIn(cells));
  const value = sum(decided.map(used));
  return { verdict: value - limit.limit <= limit.tolerance ? "met" : "broken", value };
}

// A preset brings the verdicts on the limits that cannot be checked here.
function checkLimits(decided, preset) {
  return data.limits.map((limit, at) => {
    if (preset?.checks[at]) return { limit, ...preset.checks[at] };
    if (limit.unchecked) return { limit, verdict: "unchecked", value: null, why: limit.unchecked };
    const check = isTotal(limit) ? checkTotal : checkRequirement;
    return { limit, ...check(limit, decided) };
  });
}

// The threshold for everybody that earns most within the limits that `counts` picks, or undefined.
// Of equals it takes the one that selects fewest, as optimize does.
function bestThreshold(payoffs, counts) {
  let best;
  for (const threshold of data.shared) {
    const decided = decide({ mode: "single", rules: [plainRule(threshold)] });
    const profit = profitOf(decided, payoffs);
    if (best && profit - best.profit <= 1e-12 * Math.abs(profit)) continue;
    const checks = checkLimits(decided).filter(({ limit }) => counts(limit));
    if (checks.every(({ verdict, isUnbroken }) => verdict === "met" || isUnbroken)) best = { threshold, profit };
  }
  return best?.threshold;
}

// ---- Verdicts in words. Each has a sign and a word, so that none rests on colour.

const VERDICT_WORDS = {
  met: "✓ Met",
  broken: "✗ Not met",
  open: "? Cannot tell",
  unchecked: "? Not checked",
};

function checkedValueText({ limit, value, verdict, text }) {
  if (text) return text;
  if (verdict === "unchecked") return "";
  if (value === null) return "undefined";
  // A value that is met within the rounding error of sums must not read as a miss.
  const isOnLimit = verdict === "met" && Math.abs(value - limit.limit) <= 2 * limit.tolerance;
  const shown = isOnLimit ? limit.limit : value;
  if (limit.kind === "capacity") return countText(value, verdict === "met" ? [] : [limit.limit]);
  if (limit.kind === "budget") return amountText(shown, [limit.limit]);
  return criterionText(limit.kind, shown, [limit.limit]) + (limit.kind === "gap" ? " points" : "");
}

// The worst verdict of a policy. It says "your", since a preset has a limit of its own too.
function overallVerdict(checks) {
  const number = (verdict) => checks.filter((one) => one.verdict === verdict).length;
  const ofAll = (some) => (checks.length > 1 ? `${some} of your ${checks.length} limits` : "your limit");
  const [broken, open, unchecked] = ["broken", "open", "unchecked"].map(number);
  if (broken) return { verdict: "broken", text: `✗ Breaks ${ofAll(broken)}` };
  if (open) return { verdict: "open", text: `? May break ${ofAll(open + unchecked)}` };
  if (unchecked) return { verdict: "open", text: `? Not checked: ${ofAll(unchecked)}` };
  return { verdict: "met", text: `✓ Meets ${checks.length > 1 ? "all your limits" : "your limit"}` };
}
