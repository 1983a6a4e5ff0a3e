#include "bench/micro/shim.h"

#include <benchmark/benchmark.h>

// The library keeps what is registered, which the analyser takes for a leak.
#ifndef __clang_analyzer__
void shim_register(const char *name, void *(*prepare)(size_t argument), size_t argument,
                   size_t (*pass)(void *prepared))
{
	benchmark::RegisterBenchmark(name, [=](benchmark::State &state) {
		void *prepared = prepare(argument);
		size_t items = 0;

		for (auto _ : state)
			items += pass(prepared);
		state.SetItemsProcessed(static_cast<int64_t>(items));
	});
}
#endif

int shim_main(int argc, char **argv)
{
	benchmark::Initialize(&argc, argv);
	if (benchmark::ReportUnrecognizedArguments(argc, argv))
		return 2;
	benchmark::RunSpecifiedBenchmarks();
	benchmark::Shutdown();
	return 0;
}
