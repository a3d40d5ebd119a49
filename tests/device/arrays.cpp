// The kernels that the tests in tests/arrays/ name.
#include "arrays/own_functions.hpp"
#include "device/platform.hpp"

namespace device_arrays {

using namespace opkiln;  // NOLINT(google-build-using-namespace)
using namespace arrays;  // NOLINT(google-build-using-namespace)

template <template <class...> class Operator, class... Types>
using each = mp_list<Operator<Types, own_backend>...>;
template <class Function, class Types>
using mapping = map<Function, Types, own_backend>;
template <reduction Kind, class Types, class Function = arg<0>>
using reducing = reduce<Kind, Function, Types, own_backend>;

using all = mp_list<
    mapping<plus_product, f32>, mapping<minus_product, i8(i8, u8, i32)>,
    mapping<mixed, f16(boolean, i64, f16)>, mapping<fn::where<>, i64(boolean, i64, i64)>,
    mapping<flipped_if_less, boolean(boolean, f32, bf16)>, mapping<plus_product, f16>,
    mapping<softsign, f32>, mapping<composed, i32(f32)>, each<copy, u8, f16, f32, i64>,
    reducing<reduction::sum, f32>, reducing<reduction::mean, f32(f16), square>,
    reducing<reduction::mean, i8>, reducing<reduction::product, i64>, reducing<reduction::max, f32>,
    reducing<reduction::min, boolean>, reducing<reduction::first_max, f32>,
    reducing<reduction::last_max, i32(u8)>, reducing<reduction::first_min, i64>,
    reducing<reduction::last_min, f16>, each<batch_matmul, f32, f16, u8, i8, i16>,
    batch_matmul<f32, library_backend>, attention<f32, own_backend, with_mask>,
    attention<f16, own_backend>, each<layer_normalization, f32, f16>,
    each<group_normalization, f32>, each<instance_normalization, f32>,
    each<gather, f32, f16(f16, i32), i8(i8, i8), u8(u8, u8)>, each<resize, f32, f16, u8, i8>>;

}  // namespace device_arrays

template class opkiln::shim<device_arrays::all, own_backend>;
