// The kernels of gpu.py, which defines T (float or double) and HIGHEST (the highest moment).
//
// A block is blockDim.y warps, and threadIdx.x is a thread's lane. Threads merge what they found in a fixed order.
// There are no atomics, so a result is the same on every run.

#define KERNEL extern "C" __global__ void
#define FULL_BLOCK __launch_bounds__(1024)  // Keeps the registers few enough for 32 warps.
#define LARGEST ((T)(sizeof(T) == 4 ? 3.4028234663852886e38 : 1.7976931348623157e308))
#define WARP_NUMBER ((long long)blockIdx.x * blockDim.y + threadIdx.y)
#define EACH_POINT(i) for (int i = threadIdx.x; i < n; i += warpSize)
#define EACH_IN_BLOCK(i) for (long long i = threadIdx.y * warpSize + threadIdx.x; i < n; i += blockDim.y * warpSize)

// For the statistics, one warp works on one channel of one set, and each lane takes every 32nd point.
// Of a set's `width` channels, those from `channels` on are shared, and have no points.
#define BATCH const T* points, const long long* starts, int sets, int channels, int width
#define FIND_SET                                                              \
    const long long set = WARP_NUMBER / width, channel = WARP_NUMBER % width; \
    if (set >= sets) return
#define FIND_POINTS                                                \
    const long long offset = channel * starts[sets] + starts[set]; \
    const int n = starts[set + 1] - starts[set];                   \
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

// The same for the whole block.
__device__ T block_sum(T v) {
    __shared__ T of_warp[32];
    v = warp_sum(v);
    __syncthreads();  // Until every warp has read the last call's sums.
    if (threadIdx.x == 0) of_warp[threadIdx.y] = v;
    __syncthreads();
    T sum = 0;
    for (unsigned warp = 0; warp < blockDim.y; warp++) sum += of_warp[warp];
    return sum;
}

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
        if (cut > LARGEST) cut = LARGEST;  // One pass then drops all the infinite points.
        if (!(low <= cut && cut < high)) cut = low;  // Rounding between neighbouring numbers, or -inf + inf.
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
#define PLAN int row_count, int statistics, const T* uses, const T* weight, const T* multiples, T* rows

KERNEL one_pass(BATCH, PLAN, const long long* ranks, const T* shared, T* table) {
    FIND_SET;
    const bool writes = threadIdx.x == 0;
    if (channel >= channels) {
        const T value = shared[set * (width - channels) + channel - channels];
        for (int s = 0; writes && s < statistics; s++)
            table[(set * statistics + s) * width + channel] = multiples[s] * value;
        return;
    }
    FIND_POINTS;
    T* row = rows + (set * channels + channel) * row_count;

    // Centre twice, as core/moments.py does. Then m_k = mean(c^k).
    const T rough = sum_about(x, n, 0) / n, rest = sum_about(x, n, rough) / n;
    T sums[HIGHEST + 1] = {}, low = x[0], high = x[0], any_nan = 0;
    EACH_POINT(i) {
        const T c = x[i] - rough - rest;
        T power = c;
        for (int k = 2; k <= HIGHEST; k++) sums[k] += power *= c;
        if (x[i] < low) low = x[i];
        if (x[i] > high) high = x[i];
        if (x[i] != x[i]) any_nan = x[i];
    }
    if (writes) row[0] = HIGHEST == 1 && rest != rest ? rough : rough + rest;  // An infinite mean stays so.
    for (int k = 2; k <= HIGHEST; k++) {
        const T moment = warp_sum(sums[k]) / n;
        if (writes) row[k - 1] = moment;
    }

    low = warp_min(low), high = warp_max(high);
    any_nan = warp_sum(any_nan);  // NaN if any point is, and then every rank is too.
    for (int r = HIGHEST; r < row_count; r++) {
        const int rank = ranks[(r - HIGHEST) * sets + set];
        const T value = any_nan == 0 ? value_of_rank(x, n, rank, low, high) : any_nan;
        if (writes) row[r] = value;
    }

    for (int s = 0; writes && s < statistics; s++) {
        T sum = 0;
        for (int r = 0; r < row_count; r++)
            if (uses[s * row_count + r] != 0) sum += uses[s * row_count + r] * row[r];  // Others may have overflowed.
        table[(set * statistics + s) * width + channel] = weight[s * sets + set] * sum;
    }
}

KERNEL one_pass_gradient(BATCH, PLAN, const T* upstream, T* gradient, T* to_shared) {
    FIND_SET;
    if (channel >= channels) {
        T sum = 0;
        for (int s = 0; s < statistics; s++) sum += multiples[s] * upstream[(set * statistics + s) * width + channel];
        if (threadIdx.x == 0) to_shared[set * (width - channels) + channel - channels] = sum;
        return;
    }
    FIND_POINTS;
    const T* row = rows + (set * channels + channel) * row_count;
    T* out = gradient + offset;
    const auto to_row = [&](int r) {
        T sum = 0;
        for (int s = 0; s < statistics; s++) {
            const T g = upstream[(set * statistics + s) * width + channel];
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
    FIND_SET;
    FIND_POINTS;
    const T sum = sum_about(x, n, 0);
    if (threadIdx.x == 0) totals[set * channels + channel] = sum;
}

KERNEL add_to_sets(BATCH, const T* values, T* sums) {
    FIND_SET;
    FIND_POINTS;
    EACH_POINT(i) sums[offset + i] = x[i] + values[set * channels + channel];
}

// core/normalization.py derives these. One block takes one channel, and `saved` keeps its mean and r.
#define NORM const T* values, int n, int then_relu, const T* scale, T* output, T* saved
#define FIND_CHANNEL                                           \
    const long long channel = blockIdx.x, start = channel * n; \
    const T* x = values + start;                               \
    T* y = output + start;                                     \
    const bool writes = threadIdx.x == 0 && threadIdx.y == 0

KERNEL FULL_BLOCK batch_norm(NORM, const T* shift, T epsilon, T* running_mean, T* running_variance, T momentum) {
    FIND_CHANNEL;
    T sum = 0, squares = 0;
    EACH_IN_BLOCK(i) sum += x[i];
    const T mean = block_sum(sum) / n;
    EACH_IN_BLOCK(i) squares += (x[i] - mean) * (x[i] - mean);
    const T variance = block_sum(squares) / n, r = 1 / sqrt(variance + epsilon);
    EACH_IN_BLOCK(i) {
        const T value = (x[i] - mean) * (scale[channel] * r) + shift[channel];
        y[i] = then_relu && value < 0 ? 0 : value;
    }
    if (!writes) return;
    saved[2 * channel] = mean, saved[2 * channel + 1] = r;
    running_mean[channel] += momentum * (mean - running_mean[channel]);
    running_variance[channel] += momentum * (variance - running_variance[channel]);
}

KERNEL FULL_BLOCK batch_norm_gradient(NORM, const T* upstream, T* gradient, T* to_scale, T* to_shift) {
    FIND_CHANNEL;
    const T mean = saved[2 * channel], r = saved[2 * channel + 1];
    const auto g = [&](long long i) { return upstream[start + i] * T(!then_relu || y[i] > 0); };
    T sum_g = 0, sum_gc = 0;
    EACH_IN_BLOCK(i) sum_g += g(i), sum_gc += g(i) * (x[i] - mean);
    sum_g = block_sum(sum_g), sum_gc = block_sum(sum_gc);
    EACH_IN_BLOCK(i) gradient[start + i] = scale[channel] * r * (g(i) - sum_g / n - (x[i] - mean) * r * r * sum_gc / n);
    if (writes) to_scale[channel] = r * sum_gc, to_shift[channel] = sum_g;
}

// g = sum_s mix_s relu(h_s + bias), for h (n sets, statistics, width). One warp takes one channel.
#define BRANCH const T* h, int n, int statistics, int width, const T* bias, const T* mix
#define PLACE(set, s) (((long long)set * statistics + s) * width + channel)

KERNEL mix_rectified(BRANCH, T* g) {
    const long long channel = WARP_NUMBER;
    if (channel >= width) return;
    EACH_POINT(set) {
        T sum = 0;
        for (int s = 0; s < statistics; s++) {
            const T value = h[PLACE(set, s)] + bias[channel];
            sum += mix[s] * (value < 0 ? 0 : value);
        }
        g[(long long)set * width + channel] = sum;
    }
}

// `to_mix` is (statistics, width): the caller sums over the channels.
KERNEL mix_rectified_gradient(BRANCH, const T* upstream, T* to_h, T* to_bias, T* to_mix) {
    const long long channel = WARP_NUMBER;
    if (channel >= width) return;
    T for_bias = 0;
    for (int s = 0; s < statistics; s++) {
        T for_mix = 0;
        EACH_POINT(set) {
            const T value = h[PLACE(set, s)] + bias[channel];
            const T g = upstream[(long long)set * width + channel] * T(value > 0);
            for_bias += to_h[PLACE(set, s)] = g * mix[s];
            for_mix += g * value;
        }
        for_mix = warp_sum(for_mix);
        if (threadIdx.x == 0) to_mix[s * width + channel] = for_mix;
    }
    for_bias = warp_sum(for_bias);
    if (threadIdx.x == 0) to_bias[channel] = for_bias;
}

// One block copies one array's piece. The three rows of `places` are the addresses, the starts in `flat` and the sizes.
KERNEL FULL_BLOCK write_back(const T* flat, int arrays, const long long* places) {
    T* array = reinterpret_cast<T*>(places[blockIdx.x]);
    const long long start = places[arrays + blockIdx.x], n = places[2 * arrays + blockIdx.x];
    EACH_IN_BLOCK(i) array[i] = flat[start + i];
}
