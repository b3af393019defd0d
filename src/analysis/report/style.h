/* The report's style sheet. Colours are Okabe and Ito's, which colour-blind readers can tell apart.
 */
#ifndef LEAP_ANALYSIS_REPORT_STYLE_H
#define LEAP_ANALYSIS_REPORT_STYLE_H

static const char leap_report_style[] =
    ":root{color-scheme:light dark;--ink:#1c2128;--dim:#5a6370;--paper:#fff;--line:#dfe3e8;"
    "--tint:#f5f7f9;--good:#0a7a55;--care:#9a6200;--bad:#c62828}\n"
    "@media(prefers-color-scheme:dark){:root{--ink:#e4e8ed;--dim:#9aa4b1;--paper:#15191e;"
    "--line:#333b45;--tint:#1e242b;--good:#4cc79b;--care:#e6b04a;--bad:#ff7b72}}\n"
    "body{font:15px/1.45 system-ui,sans-serif;color:var(--ink);background:var(--paper);"
    "max-width:1040px;margin:0 auto;padding:16px 20px 60px;overflow-wrap:anywhere}\n"
    "h1{font-size:24px;margin:8px 0 0}h2{font-size:19px;margin:36px 0 4px}\n"
    "h3{font-size:14px;margin:14px 0 0;font-weight:400}p{margin:4px 0 10px}\n"
    "code,pre{font:13px ui-monospace,monospace}h3 code{font-weight:700;font-size:14px}\n"
    "p code,li code{white-space:pre-wrap;background:var(--tint);padding:1px 3px}\n"
    "pre{background:var(--tint);padding:12px;overflow:auto}\n"
    ".note,h3 small,bdi{color:var(--dim)}h3 small{margin-left:1em;font-size:13px}\n"
    ".good{color:var(--good)}.care{color:var(--care)}.bad{color:var(--bad)}\n"
    "#verdict{border-left:5px solid;padding:2px 16px;margin-top:20px}#verdict h2{margin:4px 0}\n"
    "#verdict ul,#verdict p{color:var(--ink)}#verdict ul{padding-left:18px;margin:6px 0}\n"
    "#verdict li{margin:8px 0}#verdict li p{margin:0}\n"
    ".wide{overflow-x:auto;margin:8px 0}table{border-collapse:collapse;font-size:13px}\n"
    "td,th{padding:3px 10px;text-align:right;white-space:nowrap;"
    "font-variant-numeric:tabular-nums}\n"
    ".rows td,.rows th{border-bottom:1px solid var(--line)}tbody th{font-weight:400}\n"
    "th:first-child,.facts td{text-align:left;white-space:normal;min-width:9em}\n"
    "th[colspan]{background:var(--tint);font-weight:700}td.bad,td.care{font-weight:700}\n"
    ".plots{display:flex;flex-wrap:wrap}svg{max-width:100%;display:block}\n"
    "text{font-size:10px;fill:var(--dim);text-anchor:middle}text.y{text-anchor:end}\n"
    "path{fill:none;stroke:currentColor;stroke-linejoin:round}.grid{stroke:var(--line)}\n"
    ".trace{opacity:.6;stroke-width:.8}.area{fill:currentColor;stroke:none}\n"
    ".faint{opacity:.2}.even{stroke:var(--ink);stroke-dasharray:2 2;stroke-width:.7}\n"
    ".dots{stroke-width:2.4;stroke-linecap:round;opacity:.35}\n"
    ".divergent{stroke:var(--bad);stroke-width:1.3}\n"
    ".key{white-space:nowrap;margin-right:.8em}"
    ".key i{display:inline-block;width:10px;height:10px;margin-right:4px;background:currentColor}\n"
    "#pairs td{padding:0}#pairs th{white-space:normal;min-width:0;padding:2px}\n"
    "#pairs tbody th{width:90px;min-width:60px;text-align:right}#pairs tfoot "
    "th{text-align:center}\n"
    "#pairs svg{min-width:140px}#pairs tfoot th{font-weight:400;max-width:200px}\n"
    ".bar{display:flex;width:min(520px,60vw);height:14px}.bar i{background:currentColor}\n"
    ".c0{color:#0072b2}.c1{color:#e69f00}.c2{color:#009e73}.c3{color:#cc79a7}"
    ".c4{color:#56b4e9}.c5{color:#d55e00}.c6{color:#8c939c}.c7{color:#c9bd1a}\n"
    "@media print{.plots,#pairs,tr{break-inside:avoid}h2,h3{break-after:avoid}"
    "*{print-color-adjust:exact}}\n";

#endif
