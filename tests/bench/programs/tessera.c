/* Measure a program in Tessera alone. */
#include "tests/bench/support/bench.h"

int main(int argc, char **argv)
{
    const bench_work work = bench_start(argc, argv);
    bench_side side = bench_tessera(&work);
    bench_race(&side, 1);
    bench_tessera_release(&side);
    MPI_Finalize();
    return 0;
}
