// The kernels of an Accelerator, in OpenCL C 1.2. They are compiled once for each precision, with the definitions of
// runtime.hpp. The storage type is an argument, and not a definition, so that there are two programs to compile and not
// twelve. All work-items take the same branch on it, which costs next to nothing.

// A group is the adjacent entries that a work-item reads with one vector load.
#if REAL_BYTES == 8
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double real;
typedef double4 group;
#define GROUP 4
#define VECTOR_OF(type) type##4
#define convert_group convert_double4
#define load_halves vloada_half4
#define EACH_IN_GROUP(action) action(0) action(1) action(2) action(3)
#else
typedef float real;
typedef float8 group;
#define GROUP 8
#define VECTOR_OF(type) type##8
#define convert_group convert_float8
#define load_halves vloada_half8
#define EACH_IN_GROUP(action) action(0) action(1) action(2) action(3) action(4) action(5) action(6) action(7)
#endif

#define WIDTH_MAX 8  // the columns of X that a work-item takes at once
#define INLINE static inline __attribute__((always_inline))
#define KERNEL kernel __attribute__((reqd_work_group_size(WORK_GROUP, 1, 1))) void

typedef global const uchar* bytes;

INLINE uint divide_up(uint count, uint by) { return (count + by - 1) / by; }

INLINE uint size_of(uint storage) {
  if (storage == STORAGE_int8 || storage == STORAGE_uint8) return 1;
  return storage == STORAGE_float64 ? 8 : storage == STORAGE_float32 ? 4 : 2;
}

// An entry stands for itself times this.
INLINE real factor_of(long shift) { return ldexp((real)1, -(int)shift); }

INLINE real entry_at(uint storage, bytes row, uint index) {
  switch (storage) {
    case STORAGE_float32: return ((global const float*)row)[index];
    case STORAGE_float16: return vload_half(index, (global const half*)row);
    case STORAGE_int8: return ((global const char*)row)[index];
    case STORAGE_uint8: return row[index];
    case STORAGE_int16: return ((global const short*)row)[index];
    default: return ((global const real*)row)[index];  // float64 entries come only to the float64 program
  }
}

// Reads the group at `column` from each of ROWS rows. Beyond `depth`, the last entry is repeated. Each case has all of
// its loads together, so that they wait for memory at the same time.
INLINE void load_groups(group* to, uint storage, const bytes* rows, uint column, uint depth, bool is_aligned) {
  const bool is_whole = is_aligned && column + GROUP <= depth;
#define LOAD_ENTRY(i) to[r].s##i = entry_at(known, rows[r], min(column + i, depth - 1));
#define LOAD_AS(constant, vector)                                                   \
  if (is_whole) {                                                                   \
    _Pragma("unroll") for (uint r = 0; r < ROWS; ++r) to[r] = convert_group(vector); \
  } else {                                                                          \
    const uint known = constant;                                                    \
    _Pragma("unroll") for (uint r = 0; r < ROWS; ++r) { EACH_IN_GROUP(LOAD_ENTRY) } \
  }                                                                                 \
  return;
#define VECTOR(type) ((global const VECTOR_OF(type)*)rows[r])[column / GROUP]
  switch (storage) {
    case STORAGE_float16: LOAD_AS(STORAGE_float16, load_halves(column / GROUP, (global const half*)rows[r]))
    case STORAGE_int8: LOAD_AS(STORAGE_int8, VECTOR(char))
    case STORAGE_uint8: LOAD_AS(STORAGE_uint8, VECTOR(uchar))
    case STORAGE_int16: LOAD_AS(STORAGE_int16, VECTOR(short))
#if REAL_BYTES == 8
    case STORAGE_float64: LOAD_AS(STORAGE_float64, VECTOR(double))
#endif
    default: LOAD_AS(STORAGE_float32, VECTOR(float))
  }
}

// Dense rows: `rows` x `depth` entries from byte `offset` of `a` on, with `pitch` bytes from one row to the next.
#define DENSE_PARAMETERS bytes a, ulong offset, ulong pitch, ulong rows, ulong depth, ulong storage, long shift
#define DENSE_ARGUMENTS a, offset, pitch, rows, depth, storage, shift

// out = A X for `width` columns of X at a time. A team of `lanes` work-items shares ROWS rows and one slice of the depth,
// and each slice has a result of its own. X comes by columns, padded with zeros to whole groups.
INLINE void thin_product(DENSE_PARAMETERS, global const group* x, uint columns, uint lanes, global real* out,
                         const uint width, local real* shared) {
  const uint teams = WORK_GROUP / lanes;
  const uint column_tiles = divide_up(columns, width);
  const uint row_tiles = divide_up(rows, teams * ROWS);
  // Work-groups that read the same entries are neighbours, so that all but the first find them in the cache.
  const uint tile = get_group_id(0);
  const uint first_column = tile % column_tiles * width;
  const uint first_row = tile / column_tiles % row_tiles * teams * ROWS;
  const uint slice = tile / column_tiles / row_tiles;
  const uint item = get_local_id(0);

  bytes starts[ROWS];
  real sums[ROWS][WIDTH_MAX];
#pragma unroll
  for (uint r = 0; r < ROWS; ++r) {
    starts[r] = a + offset + min((ulong)first_row + item / lanes * ROWS + r, rows - 1) * pitch;
#pragma unroll
    for (uint w = 0; w < width; ++w) sums[r][w] = 0;
  }
  const uint x_groups = divide_up(depth, GROUP);
  const uint end = min((slice + 1) * lanes * (TERMS / GROUP), x_groups);
  for (uint index = slice * lanes * (TERMS / GROUP) + item % lanes; index < end; index += lanes) {
    group entries[ROWS];
    load_groups(entries, storage, starts, index * GROUP, depth, (offset | pitch) % ALIGNMENT == 0);
#pragma unroll
    for (uint w = 0; w < width; ++w) {
      const group factors = x[(ulong)min(first_column + w, columns - 1) * x_groups + index];
#define ADD_TERM(i) sums[r][w] += entries[r].s##i * factors.s##i;
#pragma unroll
      for (uint r = 0; r < ROWS; ++r) { EACH_IN_GROUP(ADD_TERM) }
    }
  }

  // The odd stride spreads the reads over the banks of local memory.
#pragma unroll
  for (uint r = 0; r < ROWS; ++r) {
#pragma unroll
    for (uint w = 0; w < width; ++w) shared[(r * width + w) * (WORK_GROUP + 1) + item] = sums[r][w];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint own = item; own < teams * ROWS * width; own += WORK_GROUP) {
    const uint row = first_row + own / width;
    const uint column = first_column + own % width;
    local const real* terms = shared + own % (ROWS * width) * (WORK_GROUP + 1) + own / (ROWS * width) * lanes;
    real sum = 0;
    for (uint lane = 0; lane < lanes; ++lane) sum += terms[lane];
    if (row < rows && column < columns) out[(slice * rows + row) * columns + column] = sum * factor_of(shift);
  }
}

// out = the transpose of A times Y, for `width` columns of Y at a time. A work-item takes one group of A's columns and
// one slice of TERMS rows, and each slice has a result of its own.
INLINE void transposed_product(DENSE_PARAMETERS, global const real* y, uint columns, global real* out,
                               const uint width) {
  const uint column_tiles = divide_up(columns, width);
  const uint groups = divide_up(depth, GROUP);
  const uint first_column = (uint)get_group_id(0) % column_tiles * width;
  const uint item = (uint)get_group_id(0) / column_tiles * WORK_GROUP + get_local_id(0);
  const uint first = item % groups * GROUP;
  const uint slice = item / groups;
  if ((ulong)slice * TERMS >= rows) return;

  group sums[WIDTH_MAX];
#pragma unroll
  for (uint w = 0; w < width; ++w) sums[w] = 0;
  const uint end = min((slice + 1) * TERMS, (uint)rows);
  for (uint row = slice * TERMS; row < end; row += ROWS) {
    bytes starts[ROWS];
    group entries[ROWS];
#pragma unroll
    for (uint r = 0; r < ROWS; ++r) starts[r] = a + offset + min(row + r, end - 1) * pitch;
    load_groups(entries, storage, starts, first, depth, (offset | pitch) % ALIGNMENT == 0);
#pragma unroll
    for (uint r = 0; r < ROWS; ++r) {
#pragma unroll
      for (uint w = 0; w < width; ++w)
        sums[w] += entries[r] * (row + r < end ? y[(ulong)(row + r) * columns + min(first_column + w, columns - 1)] : 0);
    }
  }
#define STORE_SUM(i)                                   \
  if (first + i < depth && first_column + w < columns) \
    out[(slice * depth + first + i) * columns + first_column + w] = sums[w].s##i * factor_of(shift);
#pragma unroll
  for (uint w = 0; w < width; ++w) { EACH_IN_GROUP(STORE_SUM) }
}

#define KERNELS_OF_WIDTH(width)                                                                                     \
  KERNEL thin_##width(DENSE_PARAMETERS, global const group* x, ulong columns, ulong lanes, global real* out,        \
                      ulong first_out) {                                                                            \
    local real shared[ROWS * width * (WORK_GROUP + 1)];                                                             \
    thin_product(DENSE_ARGUMENTS, x, columns, lanes, out + first_out, width, shared);                               \
  }                                                                                                                 \
  KERNEL transposed_##width(DENSE_PARAMETERS, global const real* y, ulong first_y, ulong columns, global real* out) { \
    transposed_product(DENSE_ARGUMENTS, y + first_y, columns, out, width);                                          \
  }
KERNELS_OF_WIDTH(1)
KERNELS_OF_WIDTH(4)
KERNELS_OF_WIDTH(8)

// Puts X into the order that thin_product() reads.
KERNEL by_columns(global const real* x, ulong depth, ulong columns, global real* out) {
  const uint padded = divide_up(depth, GROUP) * GROUP;
  const ulong column = get_global_id(0) / padded;
  const ulong row = get_global_id(0) % padded;
  if (column < columns) out[get_global_id(0)] = row < depth ? x[row * columns + column] : 0;
}

// Converts entries for the BLAS.
KERNEL widen(DENSE_PARAMETERS, global real* out) {
  const uint index = get_global_id(0);
  const uint row = index / (uint)depth;
  if (row < rows) out[index] = entry_at(storage, a + offset + row * pitch, index % (uint)depth);
}

// The sum of one element over up to SLICES of the slices of `parts`, which have `count` elements each. It starts at
// slice `first`, and takes every `step`th one below `slices`.
INLINE real sum_of_slices(global const real* parts, ulong count, ulong first, ulong slices, ulong step) {
  real sum = 0;
  for (ulong slice = first; slice < min(first + SLICES * step, slices); slice += step) sum += parts[slice * count];
  return sum;
}

// One level of a tree of sums, in place. Afterwards the sums are in every (SLICES * step)th slice.
KERNEL fold(global real* parts, ulong count, ulong slices, ulong step) {
  global real* own = parts + get_global_id(0) % count;
  const ulong first = get_global_id(0) / count * SLICES * step;
  if (first < slices) own[first * count] = sum_of_slices(own, count, first, slices, step);
}

// Adds a term by Kahan's method, so that the error of the sum does not grow with the number of terms. That serves in
// place of a float64 sum, which many devices lack or are slow at.
INLINE void add_compensated(real* sum, real* error, real term) {
  const real corrected = term - *error;
  const real total = *sum + corrected;
  *error = (total - *sum) - corrected;
  *sum = total;
}

// The top of that tree, which is added to `out`, or with `is_first` replaces it.
KERNEL accumulate(global const real* parts, ulong count, ulong slices, ulong step, global real* out, ulong first_out,
                  global real* errors, ulong is_first) {
  const ulong index = get_global_id(0);
  if (index >= count) return;
  real sum = is_first ? 0 : out[first_out + index];
  real error = is_first ? 0 : errors[index];
  add_compensated(&sum, &error, sum_of_slices(parts + index, count, 0, slices, step));
  out[first_out + index] = sum;
  errors[index] = error;
}

// Sparse blocks of `block_bytes` each, from byte `offset` of `a` on. They are those from `first_block` to `end_block` of
// a batch whose blocks begin at the rows `block_starts`. A team of work-items shares a row: `column_lanes` of them take a
// column of X each, and `entry_lanes` such sets take turns with the row's entries.
#define SPARSE_PARAMETERS                                                                                          \
  bytes a, ulong offset, ulong block_bytes, ulong depth, ulong storage, global const uint *block_starts,           \
      ulong first_block, ulong end_block, ulong columns, ulong column_lanes, ulong entry_lanes
#define SPARSE_ARGUMENTS \
  a, offset, block_bytes, depth, storage, block_starts, first_block, end_block, columns, column_lanes, entry_lanes

typedef struct {
  bool has_work;
  uint row;     // of the batch
  uint column;  // of X
  uint first;   // of this work-item's entries
  uint end;
  bytes values;
  global const uint* indices;
} SparseShare;

INLINE SparseShare sparse_share(SPARSE_PARAMETERS) {
  const uint column_tiles = divide_up(columns, column_lanes);
  const uint lanes = column_lanes * entry_lanes;
  const uint item = get_local_id(0);
  const uint tile = get_group_id(0);
  SparseShare share;
  share.row = block_starts[first_block] + tile / column_tiles * (WORK_GROUP / lanes) + item / lanes;
  share.column = tile % column_tiles * column_lanes + item % (uint)column_lanes;
  share.has_work = share.row < block_starts[end_block] && share.column < columns;
  share.first = share.end = 0;
  if (!share.has_work) return share;

  uint block = first_block;
  for (uint beyond = end_block; beyond - block > 1;) {
    const uint middle = (block + beyond) / 2;
    if (block_starts[middle] <= share.row) block = middle; else beyond = middle;
  }
  // The arrays are as in compute/blocks/sparse.hpp. No index is trusted, since memory can go bad.
  const uint height = block_starts[block + 1] - block_starts[block];
  const uint room = (uint)(block_bytes - 4 * height) / (size_of(storage) + 4);
  const uint row = share.row - block_starts[block];
  share.values = a + offset + (block - first_block) * block_bytes;
  global const uint* ends = (global const uint*)(share.values + block_bytes) - height;
  share.indices = ends - room;
  share.end = min(ends[row], room);
  share.first = (row == 0 ? 0 : min(ends[row - 1], room)) + item % lanes / (uint)column_lanes;
  return share;
}

KERNEL sparse(SPARSE_PARAMETERS, long shift, global const real* x, global real* out) {
  local real shared[WORK_GROUP];
  const SparseShare share = sparse_share(SPARSE_ARGUMENTS);
  real sum = 0;
  real error = 0;
  for (uint entry = share.first; entry < share.end; entry += entry_lanes) {
    const real factor = x[min((ulong)share.indices[entry], depth - 1) * columns + share.column];
    add_compensated(&sum, &error, entry_at(storage, share.values, entry) * factor);
  }
  const uint item = get_local_id(0);
  shared[item] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (!share.has_work || item % (uint)(column_lanes * entry_lanes) >= column_lanes) return;
  for (uint lane = 1; lane < entry_lanes; ++lane) sum += shared[item + lane * column_lanes];
  out[share.row * columns + share.column] = sum * factor_of(shift);
}

#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable

// Many rows add to one sum. OpenCL has no atomic addition of floats, and a loop of compare-and-swap would crawl on a
// column that every row has. So the sums are in fixed point, each with a scale of its own. This first pass raises each of
// `exponents`, which start at 0, to that of the sum's largest term plus EXPONENT_BIAS.
KERNEL sparse_exponents(SPARSE_PARAMETERS, global const real* y, global int* exponents) {
  const SparseShare share = sparse_share(SPARSE_ARGUMENTS);
  if (!share.has_work) return;
  const real weight = y[share.row * columns + share.column];
  for (uint entry = share.first; entry < share.end; entry += entry_lanes) {
    const ulong place = min((ulong)share.indices[entry], depth - 1) * columns + share.column;
    const int exponent = clamp(ilogb(entry_at(storage, share.values, entry) * weight), -EXPONENT_BIAS, EXPONENT_BIAS);
    if (exponent + EXPONENT_BIAS > exponents[place]) atomic_max(exponents + place, exponent + EXPONENT_BIAS);
  }
}

// The second pass adds the terms as integers, scaled so that the largest has the exponent `top`. In float64 a second
// integer takes the next LOW_LIMB_BITS bits.
KERNEL sparse_transposed(SPARSE_PARAMETERS, global const real* y, global const int* exponents, ulong top,
                         global long* sums) {
  const SparseShare share = sparse_share(SPARSE_ARGUMENTS);
  if (!share.has_work) return;
  const real weight = y[share.row * columns + share.column];
  for (uint entry = share.first; entry < share.end; entry += entry_lanes) {
    const ulong place = min((ulong)share.indices[entry], depth - 1) * columns + share.column;
    const real term = ldexp(entry_at(storage, share.values, entry) * weight, (int)top + EXPONENT_BIAS - exponents[place]);
    const real whole = rint(term);
#if REAL_BYTES == 8
    atom_add(sums + 2 * place, convert_long_sat(whole));
    if (term != whole) atom_add(sums + 2 * place + 1, convert_long_sat(rint(ldexp(term - whole, LOW_LIMB_BITS))));
#else
    atom_add(sums + place, convert_long_sat(whole));
#endif
  }
}
#endif

// For measuring the bandwidth of the device's memory.
KERNEL copy(global const uint4* from, global uint4* to, ulong count) {
  if (get_global_id(0) < count) to[get_global_id(0)] = from[get_global_id(0)];
}
