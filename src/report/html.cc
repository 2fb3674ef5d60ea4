#include "report/html.h"

namespace octavo {
namespace {

constexpr std::string_view kStyle = R"(
:root { color-scheme: light dark; --ink: #1c2430; --soft: #5b6675; --line: #dde2e9; --page: #fff;
  --panel: #f4f6f9; --c0: #2563c9; --c1: #d9640a; --c2: #12866a; --c3: #b0369b; --c4: #8a7400;
  --c5: #6b7686 }
@media (prefers-color-scheme: dark) { :root { --ink: #e4e9f0; --soft: #9aa6b6; --line: #333c49;
  --page: #14181f; --panel: #1e242e; --c0: #6ea3f7; --c1: #f59b51; --c2: #4cc7a6; --c3: #e283d1;
  --c4: #d6be3f; --c5: #9aa6b6 } }
body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--page);
  max-width: 1080px; margin: 0 auto; padding: 16px 16px 48px; overflow-wrap: anywhere }
h1 { font-size: 24px; margin: 8px 0 0 } h2 { font-size: 18px; margin: 32px 0 8px }
p { margin: 4px 0 } small, .soft, th { color: var(--soft) } small { display: block }
pre { background: var(--panel); padding: 12px; border-radius: 6px; white-space: pre-wrap }
.tiles { display: grid; grid-template-columns: repeat(auto-fill, minmax(128px, 1fr)); gap: 8px;
  margin-top: 16px }
.tiles div { background: var(--panel); border-radius: 6px; padding: 8px 12px }
.tiles b { font-size: 20px }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(100%, 310px), 1fr));
  gap: 16px 24px; align-items: end }
figure { margin: 0 } figcaption b { margin-right: 8px } svg { width: 100%; display: block }
svg text { font-size: 11px; fill: var(--soft) } svg line { stroke: var(--line) }
svg polyline { fill: none; stroke: currentColor; stroke-width: 1.75; stroke-linejoin: round }
svg circle { fill: currentColor } svg .equal { stroke: var(--soft); stroke-dasharray: 3 4 }
.key { display: inline-block; font-size: 13px; margin-right: 10px }
.key i { display: inline-block; width: 10px; height: 10px; margin-right: 4px; border-radius: 2px;
  background: currentColor }
.shares { display: flex; height: 20px; border-radius: 4px; overflow: hidden; margin-bottom: 4px }
.shares div { background: currentColor }
.scroll { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 4px 8px; border-bottom: 1px solid var(--line); text-align: left;
  vertical-align: top; overflow-wrap: break-word; max-width: 32em }
th { font-weight: 500 } .n { text-align: right } td.n { white-space: nowrap }
.mistakes { padding-left: 28px } .mistakes li { margin-bottom: 10px }
mark { color: inherit; background: none; border-bottom: 2px solid var(--c2) }
mark.wrong { border-color: var(--c1); background: #d9640a26 }
mark sub { color: var(--soft); font-size: 10px; margin-left: 2px }
.verdict { font-size: 17px } .next li { margin-bottom: 6px } code { white-space: nowrap }
.mistakes p { margin: 0; white-space: pre-wrap }
)";

}  // namespace

std::string Html::escaped(std::string_view text) {
  std::string safe;
  for (const char c : text) {
    const bool is_special = std::string_view("&<>\"'").find(c) != std::string_view::npos;
    safe += is_special ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
  }
  return safe;
}

std::string html_page(std::string_view title, const Html& body, bool is_live) {
  return fmt::format(
      R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
{}{}
<style>{}</style>
{}
</html>
)",
      is_live ? R"(<meta http-equiv="refresh" content="20">)" : "",
      Html("<title>{}</title>", title).text(), kStyle, body.text());
}

}  // namespace octavo
