// Cutting output channels into panels: the vectors that a matrix tile holds side by side.

// Integer products without VNNI need a spare register, which leaves no room for a third vector.
template <class Products>
inline constexpr int widest_panel = registers >= 32             ? 4
                                    : Products::temporaries > 0 ? 2
                                                                : 3;
// Over windows, floats too need a spare register: without one, GCC keeps a sum on the stack.
template <class Products>
inline constexpr int widest_window_panel = registers >= 32 ? widest_panel<Products> : 2;

// Panels differ by one vector at most, and the last is among the widest.
struct panel_split {
  index_t vectors;
  index_t count;

  constexpr panel_split(index_t channels, int widest)
      : vectors(divide_up(channels, lanes)), count(divide_up(vectors, widest)) {}

  [[nodiscard]] interval operator[](index_t panel) const {
    return {panel * vectors / count, (panel + 1) * vectors / count};
  }
};
