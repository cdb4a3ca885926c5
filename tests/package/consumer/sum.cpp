#include <iostream>
#include <numeric>
#include <tessera/tessera.h>
#include <vector>

int main(int argc, char **argv)
{
    std::vector<double> values(100);
    std::iota(values.begin(), values.end(), 0);
    const int64_t count = values.size();
    tsr_context_options options = {};
    options.size = sizeof options;
    options.threads = 1;

    tsr_context *ctx = nullptr;
    tsr_tensor *x = nullptr, *total = nullptr;
    double sum = 0;
    MPI_Init(&argc, &argv);
    const bool failed = tsr_context_create(MPI_COMM_WORLD, &options, &ctx) ||
                        tsr_tensor_from_array(ctx, TSR_FLOAT64, 1, &count, TSR_ROW_MAJOR, values.data(), &x) ||
                        tsr_tensor_create(ctx, TSR_FLOAT64, 0, nullptr, &total) || tsr_sum(total, x, nullptr) ||
                        tsr_tensor_item(total, TSR_FLOAT64, &sum);
    if (failed) std::cerr << tsr_error_message() << '\n';
    if (tsr_context_rank(ctx) == 0) std::cout << sum << " on " << tsr_context_ranks(ctx) << " ranks\n";
    tsr_tensor_release(x);
    tsr_tensor_release(total);
    tsr_context_release(ctx);
    MPI_Finalize();
    return failed;
}
