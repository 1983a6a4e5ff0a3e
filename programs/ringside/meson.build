# A file of the page becomes a list of byte values, which page.c includes.
page_parts = []
foreach name : ['page.html', 'page.css', 'draw.js', 'page.js']
  page_parts += custom_target(
    input: 'page' / name,
    output: name + '.inc',
    command: [embed, '@INPUT@'],
    capture: true,
  )
endforeach

# Each folder adds its sources, and what they need.
ringside_sources = []
ringside_needs = [analysis, client, control, dependency('libcurl')]
subdir('fleet')
subdir('health')
subdir('import')
subdir('migrate')

ringside = executable(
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
  'services.c',
  'source.c',
  'status.c',
  'top.c',
  page_parts,
  ringside_sources,
  dependencies: ringside_needs,
  install: true,
)
