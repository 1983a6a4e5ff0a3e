# A file of the page becomes a list of byte values, which page.c includes.
page_parts = []
foreach name : ['page.html', 'page.css', 'draw.js', 'page.js']
  page_parts += custom_target(
    input: 'page' / name,
    output: name + '.inc',
    command: ['sh', '-c', 'od -An -v -tu1 "$0" | sed -E "s/[0-9]+/&,/g"', '@INPUT@'],
    capture: true,
  )
endforeach

executable(
  'ringside',
  'analyze/analyze.c',
  'analyze/outages.c',
  'analyze/recommend.c',
  'analyze/text.c',
  'analyze/traffic.c',
  'analyze/trials.c',
  'answers.c',
  'apply.c',
  'change.c',
  'change_report.c',
  'change_text.c',
  'describe.c',
  'explain.c',
  'export.c',
  'guards.c',
  'history.c',
  'lookup.c',
  'main.c',
  'output.c',
  'output_json.c',
  'page/page.c',
  'page/scene.c',
  'plan.c',
  'ranges.c',
  'saved_plan.c',
  'source.c',
  'status.c',
  page_parts,
  dependencies: [client, config, analysis],
  install: true,
)
