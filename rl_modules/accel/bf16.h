/* The products of tiles.h in bfloat16, for widths that are multiples of TILE. Sums and results stay in float32.
 *
 * The instruction multiplies pairs of neighbours along the summed axis, so both operands are first packed that way.
 */
#ifdef __AVX512BF16__
enum { HAS_BF16 = 1 };

/* The 2 * LANES numbers, in order. */
INLINE Vector in_a_row(const float *x) { return (Vector)_mm512_cvtne2ps_pbh(_mm512_loadu_ps(x + LANES), _mm512_loadu_ps(x)); }

/* Each lane's number from the first, with that from the second. */
INLINE Vector side_by_side(const float *first, const float *second) {
    Mask order;
    for (int lane = 0; lane < LANES; lane++) order[lane] = lane | (lane + LANES) << 16;
    __m512bh both = _mm512_cvtne2ps_pbh(_mm512_loadu_ps(second), _mm512_loadu_ps(first));
    return (Vector)_mm512_permutexvar_epi16((__m512i)order, (__m512i)both);
}
#else
enum { HAS_BF16 = 0 };
INLINE Vector in_a_row(const float *x) { __builtin_trap(); }
INLINE Vector side_by_side(const float *first, const float *second) { __builtin_trap(); }
#endif

/* `packed` may be `lines`. */
static void pack_lines(int count, const Line *lines, Line *packed) {
    for (int at = 0; at < count; at += 2) BOTH(half)
        packed[at / 2][half] = side_by_side((const float *)&lines[at][half], (const float *)&lines[at + 1][half]);
}

/* Of a matrix in one run, whose rows or columns are contiguous. */
static Scalars pack_matrix(int rows, Scalars matrix, Vector *packed) {
    ptrdiff_t pairs = matrix.columns / 2;
    if (matrix.column_step == 1) {
        for (ptrdiff_t at = 0; at < rows * pairs; at += LANES) packed[at / LANES] = in_a_row(matrix.at + 2 * at);
        return (Scalars){(const float *)packed, pairs, 1, 0, pairs, 1};
    }
    for (ptrdiff_t pair = 0; pair < pairs; pair++)
        for (int row = 0; row < rows; row += LANES) {
            const float *first = matrix.at + 2 * pair * rows + row;
            packed[(pair * rows + row) / LANES] = side_by_side(first, first + rows);
        }
    return (Scalars){(const float *)packed, 1, 1, 0, pairs, rows};
}

static __attribute__((noinline)) void multiply_packed(int rows, Scalars left, const Line *right, const float *bias, Line *out) {
    for (int row = 0; row < rows; row += BLOCK) multiply_block(1, BLOCK, row, left, right, bias, NULL, out);
}

/* `left` is packed, and `right` is not. */
static void multiply_in_bf16(int rows, Scalars left, const Line *right, const float *bias, Line *out) {
    Line packed[left.columns];
    pack_lines(2 * left.columns, right, packed);
    multiply_packed(rows, left, packed, bias, out);
}

/* `turned` has room for TILE + height / 2 lines of each tile. */
static void correlate_in_bf16(int tiles, const Line *left, int left_step, int height, const Line *right, int right_step,
                              int width, Line *turned, float *out) {
    Line product[height];
    Vector *packed = (Vector *)(turned + (ptrdiff_t)tiles * TILE);
    for (ptrdiff_t tile = 0; tile < tiles; tile++)
        for (ptrdiff_t row = 0; row < height; row++) packed[row * tiles + tile] = in_a_row((const float *)left[tile * left_step + row]);
    for (int first = 0; first < width; first += TILE) {
        for (ptrdiff_t tile = 0; tile < tiles; tile++) turn(right + tile * right_step + first, TILE, turned + tile * TILE);
        pack_lines(tiles * TILE, turned, turned);
        multiply_packed(height, (Scalars){(const float *)packed, tiles * LANES, 1, 0, tiles * LANES, 1}, turned, NULL, product);
        for (int row = 0; row < height; row++) memcpy(out + row * width + first, product[row], sizeof(Line));
    }
}
