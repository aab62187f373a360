// The working from a pair's shared ratings to Pearson's r.

import { html } from "./dom.js";
import { count, figure, fixed } from "./format.js";

export const WHY_UNDEFINED = {
  unknown_id: "one of the two has no ratings",
  no_overlap: "the two share no ratings",
  too_few_shared: "one shared rating has no spread",
  constant_ratings: "the shared ratings of one of the two are all equal",
};

function line(title, formula, ...lines) {
  const heading = html("h3", {}, title, " ", html("span", { class: "muted" }, formula));
  return html(
    "li",
    {},
    heading,
    lines.map((line) => line && html("p", {}, line)),
  );
}

const equals = (working, result) => [`${working} = `, html("b", {}, result)];

/** `stats` must cover at least one shared rating. */
export function working(stats) {
  const { n, cov, pearson, interval } = stats;
  const divided = (prefix, result, by) =>
    equals(`${prefix}${figure(result * by)} / ${count(by)}`, figure(result));
  const sides = (name, by) => ["a", "b"].map((s) => divided(`${s}: `, stats[`${name}_${s}`], by));
  const spread = n > 1 && [
    line("Variances", "Σ(x − mean)² / (n − 1)", ...sides("var", n - 1)),
    line("Covariance", "Σ products / (n − 1)", divided("", cov, n - 1)),
  ];
  const result =
    pearson === null
      ? `Undefined: ${WHY_UNDEFINED[stats.reason]}.`
      : equals(
          `${figure(cov)} / √(${figure(stats.var_a)} × ${figure(stats.var_b)})`,
          fixed(pearson),
        );
  const confidence =
    interval &&
    html("span", { class: "note" }, `95% interval: ${interval.map(fixed).join(" to ")}`);
  return html(
    "ol",
    { class: "working-lines" },
    line("Means", `Σx / n, with n = ${count(n)}`, ...sides("mean", n)),
    spread,
    line("Pearson’s r", "cov / √(var a × var b)", result, confidence),
  );
}
