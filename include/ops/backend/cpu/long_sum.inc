// A plain f32 sum stops growing at about 2^24 terms, and drifts long before that. So a kernel sums
// one block of terms plainly, and adds the blocks with Kahan's compensation. The error is then that
// of one block, at any length. Doubles would do too, but microcontrollers have them only in
// software.

// The most terms in a block: of values, and of products, whose tiles cost more to interrupt.
inline constexpr index_t sum_block_terms = 1024;
inline constexpr index_t product_block_terms = 4096;

// Moves `partial` into `total`, and leaves in it what that addition rounded off.
inline void carry(floats& total, floats& partial) {
  const floats sum = total + partial;
  const floats lost = partial - (sum - total);
  total = sum;
  // An infinite total has lost nothing, and the NaN of infinity less infinity must not reach it.
  const auto is_finite = as<ints>(as<words>(lost) & 0x7FFFFFFFU) < 0x7F800000;
  partial = is_finite ? lost : floats{};
}

// One vector of sums, for a kernel that sums each block from zero.
class long_sum {
 public:
  void add(floats block) {
    lost_ += block;
    carry(total_, lost_);
  }
  [[nodiscard]] floats value() const { return total_; }

 private:
  floats total_{};
  floats lost_{};
};

// For sums of products that a kernel grows in scratch, pass by pass. Between blocks they are
// carried into totals of the same size, which sums of a single block never touch.
class blocked_sums {
 public:
  // The scratch for totals, beside sums of this size that take so many terms.
  static constexpr checked totals_size(checked sums_size, checked terms) {
    return terms.value() > product_block_terms ? sums_size : 0;
  }

  blocked_sums(void* sums, void* totals, index_t vectors)
      : sums_(static_cast<float*>(sums)),
        totals_(static_cast<float*>(totals)),
        count_(vectors * lanes) {}

  // Call it before each pass, with the terms that the pass adds to a sum.
  void make_room(index_t terms) {
    if (rarely(terms_ + terms > product_block_terms) && terms_ > 0) end_block();
    terms_ += terms;
  }

  // Leaves the whole sums in the place of the partial ones.
  void finish() const {
    if (rarely(has_totals_)) add_to_sums(totals_);
  }

  [[gnu::noinline]] void add_to_sums(const float* terms) const {
    float* const sums = sums_;
    for (index_t i = 0, count = count_; i < count; i += lanes)
      store(sums + i, load(sums + i) + load(terms + i));
  }

 private:
  [[gnu::noinline]] void end_block() {
    float* const sums = sums_;
    float* const totals = totals_;
    const index_t count = count_;
    if (!has_totals_) std::memset(totals, 0, static_cast<std::size_t>(count) * sizeof(float));
    has_totals_ = true;
    terms_ = 0;
    for (index_t i = 0; i < count; i += lanes) {
      floats total = load(totals + i);
      floats partial = load(sums + i);
      carry(total, partial);
      store(totals + i, total);
      store(sums + i, partial);
    }
  }

  float* sums_;
  float* totals_;
  index_t count_;
  index_t terms_ = 0;  // In the present block.
  bool has_totals_ = false;
};
