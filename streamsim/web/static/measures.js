// The measures, and for each the working from a pair's ratings to its value.

import { html } from "./dom.js";
import { count, figure, fixed } from "./format.js";
import { otherKind } from "./selection.js";

export const WHY_UNDEFINED = {
  unknown_id: "one of the two has no ratings",
  no_overlap: "the two share no ratings",
  too_few_shared: "one shared rating has no spread",
  constant_ratings: "the shared ratings of one of the two do not vary",
};

/** `steps(pair)` gives the steps before the last, and then the last one's formula and numbers. */
export const MEASURES = {
  pearson: { name: "Pearson", needsSpread: true, steps: pearson },
  spearman: { name: "Spearman", needsSpread: true, steps: spearman },
  cosine: { name: "Cosine", steps: cosine },
  adjusted_cosine: { name: "Adjusted cosine", needsSpread: true, steps: adjustedCosine },
  euclidean: { name: "Euclidean", steps: (pair) => distance(pair, "√") },
  msd: { name: "MSD", steps: (pair) => distance(pair, "") },
  jaccard: { name: "Jaccard", countsOnly: true, steps: jaccard },
  binary_cosine: { name: "Binary cosine", countsOnly: true, steps: binaryCosine },
  loglikelihood: { name: "Log-likelihood", countsOnly: true, steps: logLikelihood },
};

/** The pair must share at least one rating. */
export function working(metric, pair) {
  const { name, steps } = MEASURES[metric];
  const [before, formula, numbers] = steps(pair);
  const { value, reason, stats } = pair;
  const result =
    value === null ? `Undefined: ${WHY_UNDEFINED[reason]}.` : equals(numbers, fixed(value));
  const interval = metric === "pearson" && stats.interval?.map(fixed).join(" to ");
  const confidence = interval && html("span", { class: "note" }, `95% interval: ${interval}`);
  return html("ol", { class: "working-lines" }, before, step(name, formula, result, confidence));
}

function step(title, formula, ...lines) {
  const heading = html("h3", {}, title, " ", html("span", { class: "muted" }, formula));
  return html(
    "li",
    {},
    heading,
    lines.map((line) => line && html("p", {}, line)),
  );
}

const equals = (numbers, result) => [`${numbers} = `, html("b", {}, result)];
const sum = (shared, term) => shared.reduce((total, row) => total + term(row), 0);

function pearson({ stats }) {
  const { n, cov } = stats;
  const divided = (prefix, result, by) =>
    equals(`${prefix}${figure(result * by)} / ${count(by)}`, figure(result));
  const sides = (name, by) => ["a", "b"].map((s) => divided(`${s}: `, stats[`${name}_${s}`], by));
  const spread = n > 1 && [
    step("Variances", "Σ(x − mean)² / (n − 1)", ...sides("var", n - 1)),
    step("Covariance", "Σ products / (n − 1)", divided("", cov, n - 1)),
  ];
  return [
    [step("Means", `Σx / n, with n = ${count(n)}`, ...sides("mean", n)), spread],
    "cov / √(var a × var b)",
    `${figure(cov)} / √(${figure(stats.var_a)} × ${figure(stats.var_b)})`,
  ];
}

/** The steps of a cosine, where `x` and `y` give a shared rating's two numbers. */
function cosineOf(shared, x, y) {
  const total = (p, q) => figure(sum(shared, (row) => p(row) * q(row)));
  const [ab, aa, bb] = [total(x, y), total(x, x), total(y, y)];
  const sums = step(
    "Sums",
    `over ${count(shared.length)} shared`,
    equals("Σab", ab),
    equals("Σa²", aa),
    equals("Σb²", bb),
  );
  return [sums, "Σab / √(Σa² × Σb²)", `${ab} / √(${aa} × ${bb})`];
}

function cosine({ shared }) {
  return cosineOf(
    shared,
    (row) => row.a,
    (row) => row.b,
  );
}

function spearman({ shared }) {
  const [x, y] = ["a", "b"].map((side) => {
    const sorted = shared.map((row) => row[side]).sort((p, q) => p - q);
    const last = new Map(sorted.map((rating, at) => [rating, at]));
    const first = new Map(sorted.map((rating, at) => [rating, at]).reverse());
    return (row) => (first.get(row[side]) + last.get(row[side]) - (sorted.length - 1)) / 2;
  });
  const [sums, ...last] = cosineOf(shared, x, y);
  const ranks = step("Ranks", "", "Each rating becomes its rank on its side, less the mean rank.");
  return [[ranks, sums], ...last];
}

function adjustedCosine({ overlap }) {
  const centring = "From each rating, take the mean of all the ratings that its user gave.";
  const numbers = `The cosine of the ${count(overlap)} centred pairs`;
  return [step("Centring", "", centring), "Σab / √(Σa² × Σb²)", numbers];
}

function distance({ shared }, root) {
  const squares = sum(shared, ({ a, b }) => (a - b) ** 2);
  const mean = figure(squares / shared.length);
  const numbers = equals(`${figure(squares)} / ${count(shared.length)}`, mean);
  const first = step("Mean squared difference", "d = Σ(a − b)² / n", numbers);
  return [first, `1 / (1 + ${root}d)`, `1 / (1 + ${root}${mean})`];
}

function counts({ overlap, a, b, names, kind }) {
  const bold = (number) => html("b", {}, count(number));
  const own = (side, name) =>
    kind === "items" ? [bold(side.ratings), ` have ${name}`] : [`${name} has `, bold(side.ratings)];
  const both = kind === "items" ? " users have both" : " items are shared";
  const title = `Counts of ${otherKind(kind)}`;
  return step(
    title,
    "whatever the rating",
    [bold(overlap), both],
    own(a, names.a),
    own(b, names.b),
  );
}

function jaccard(pair) {
  const [n, a, b] = [pair.overlap, pair.a.ratings, pair.b.ratings].map(count);
  return [counts(pair), "both / either", `${n} / (${a} + ${b} − ${n})`];
}

function binaryCosine(pair) {
  const [n, a, b] = [pair.overlap, pair.a.ratings, pair.b.ratings].map(count);
  return [counts(pair), "both / √(a × b)", `${n} / √(${a} × ${b})`];
}

function logLikelihood(pair) {
  const { a, b, features, value, overlap } = pair;
  const expected = figure((a.ratings * b.ratings) / features);
  const g = figure(value / (1 - value));
  const chance = equals(`${count(a.ratings)} × ${count(b.ratings)} / ${count(features)}`, expected);
  const steps = [
    counts(pair),
    step("The overlap of chance", "a × b / all", chance),
    step("Surprise", "Dunning’s G", equals(`G of ${count(overlap)} against ${expected}`, g)),
  ];
  return [steps, "1 − 1 / (1 + G)", `1 − 1 / (1 + ${g})`];
}
