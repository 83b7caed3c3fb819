// The kernels of gpu.py, which defines T (float or double) and HIGHEST (the highest moment).
//
// One warp works on one channel of one set. Each of its lanes takes every 32nd point, and the lanes then merge
// what they found, in a fixed order. There are no atomics, so a result is the same on every run.

#define KERNEL extern "C" __global__ void
#define EACH_POINT(i) for (int i = threadIdx.x; i < n; i += warpSize)

// All kernels begin with the same arguments, and by finding their warp's n points x.
#define BATCH const T* points, const long long* starts, int sets, int channels
#define FIND_POINTS                                                           \
    const long long set = blockIdx.x / channels;                              \
    const long long channel = blockIdx.x % channels;                          \
    const long long offset = channel * starts[sets] + starts[set];            \
    const int n = starts[set + 1] - starts[set];                              \
    const T* x = points + offset

// After each of these, every lane holds the result for the whole warp.
#define MERGE(v, expression)                                     \
    for (int step = warpSize / 2; step > 0; step /= 2) {         \
        const auto other = __shfl_xor_sync(0xffffffff, v, step); \
        v = expression;                                          \
    }                                                            \
    return v
template <typename V> __device__ V warp_sum(V v) { MERGE(v, v + other); }
__device__ T warp_min(T v) { MERGE(v, other < v ? other : v); }
__device__ T warp_max(T v) { MERGE(v, other > v ? other : v); }

__device__ T sum_about(const T* x, int n, T origin) {
    T sum = 0;
    EACH_POINT(i) sum += x[i] - origin;
    return warp_sum(sum);
}

// The value of a rank, with no sort. It lies in [low, high]: halve that range, and shrink the half that
// holds the rank to the points within it. Every pass drops a point or more, so the search ends.
__device__ T value_of_rank(const T* x, int n, int rank, T low, T high) {
    if (rank == 0) return low;
    if (rank == n - 1) return high;
    while (low < high) {
        T cut = low / 2 + high / 2, below = low, above = high;
        if (cut < low || cut >= high) cut = low;  // Rounding, between neighbouring numbers.
        int count = 0;
        EACH_POINT(i) {
            count += x[i] <= cut;
            if (x[i] <= cut && x[i] > below) below = x[i];
            if (x[i] > cut && x[i] < above) above = x[i];
        }
        if (warp_sum(count) > rank) high = warp_max(below);
        else low = warp_min(above);
    }
    return low;
}

// As in one_pass.Plan: the rows are the moments and then the ranks' values, and statistic s of a set is
// weight[s, set] * sum_r uses[s, r] row[r].
#define PLAN int row_count, int statistics, const T* uses, const T* weight, T* rows

KERNEL one_pass(BATCH, PLAN, const long long* ranks, T* table) {
    FIND_POINTS;
    T* row = rows + (set * channels + channel) * row_count;
    const bool writes = threadIdx.x == 0;

    // Centre twice, as core/moments.py does. Then m_k = mean(c^k).
    const T rough = sum_about(x, n, 0) / n, rest = sum_about(x, n, rough) / n;
    T sums[HIGHEST + 1] = {}, low = x[0], high = x[0];
    EACH_POINT(i) {
        const T c = x[i] - rough - rest;
        T power = c;
        for (int k = 2; k <= HIGHEST; k++) sums[k] += power *= c;
        if (x[i] < low) low = x[i];
        if (x[i] > high) high = x[i];
    }
    if (writes) row[0] = HIGHEST == 1 && rest != rest ? rough : rough + rest;  // An infinite mean stays so.
    for (int k = 2; k <= HIGHEST; k++) {
        const T moment = warp_sum(sums[k]) / n;
        if (writes) row[k - 1] = moment;
    }

    low = warp_min(low), high = warp_max(high);
    const T not_finite = 0 * rough;  // NaN if any point is not finite, and then every rank is too.
    for (int r = HIGHEST; r < row_count; r++) {
        const T value = not_finite == 0 ? value_of_rank(x, n, ranks[(r - HIGHEST) * sets + set], low, high) : not_finite;
        if (writes) row[r] = value;
    }

    for (int s = 0; writes && s < statistics; s++) {
        T sum = 0;
        for (int r = 0; r < row_count; r++)
            if (uses[s * row_count + r] != 0) sum += uses[s * row_count + r] * row[r];  // Others may have overflowed.
        table[(set * statistics + s) * channels + channel] = weight[s * sets + set] * sum;
    }
}

KERNEL one_pass_gradient(BATCH, PLAN, const T* upstream, T* gradient) {
    FIND_POINTS;
    const T* row = rows + (set * channels + channel) * row_count;
    T* out = gradient + offset;
    const auto to_row = [&](int r) {
        T sum = 0;
        for (int s = 0; s < statistics; s++) {
            const T g = upstream[(set * statistics + s) * channels + channel];
            sum += uses[s * row_count + r] * weight[s * sets + set] * g;
        }
        return sum;
    };

    // The polynomial in c of power_sums.gradient_polynomial, by Horner's rule.
    T a[HIGHEST];
    for (int j = 0; j < HIGHEST; j++) a[j] = (j + 1) * to_row(j) / n;
    for (int j = 2; j < HIGHEST; j++) a[0] -= a[j] * row[j - 1];
    const T mean = row[0], rest = sum_about(x, n, mean) / n;
    EACH_POINT(i) {
        const T c = x[i] - mean - rest;
        T value = a[HIGHEST - 1];
        for (int j = HIGHEST - 2; j >= 0; j--) value = a[j] + c * value;
        out[i] = value;
    }

    // The points that have a rank's value share its gradient equally.
    for (int r = HIGHEST; r < row_count; r++) {
        const T value = row[r];
        int ties = 0;
        EACH_POINT(i) ties += x[i] == value;
        const T share = to_row(r) / warp_sum(ties);
        EACH_POINT(i) if (x[i] == value) out[i] += share;
    }
}

KERNEL sum_by_set(BATCH, T* totals) {
    FIND_POINTS;
    const T sum = sum_about(x, n, 0);
    if (threadIdx.x == 0) totals[set * channels + channel] = sum;
}
