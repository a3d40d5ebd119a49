// The functions that the tests map and reduce with. A device's shim needs them too.
#pragma once

#include <ops/functions.hpp>

namespace arrays {

namespace fn = opkiln::fn;
using opkiln::arg;

struct softsign {
  template <class V>
  OPKILN_FUNCTION static V apply(V x) {  // NOLINT(*-unnecessary-value-param): as users write it.
    return x / (1 + opkiln::abs(x));
  }
};

using composed =
    fn::mul<fn::call<softsign, fn::sub<arg<0>, opkiln::number<4.0F>>>, opkiln::number<8.0F>>;
using plus_product = fn::add<arg<0>, fn::mul<arg<1>, arg<2>>>;
using minus_product = fn::sub<arg<0>, fn::mul<arg<1>, arg<2>>>;
using mixed = fn::where<arg<0>, fn::cast<opkiln::f32, arg<1>>, fn::cast<opkiln::f32, arg<2>>>;
using flipped_if_less = fn::bit_xor<arg<0>, fn::less<arg<1>, arg<2>>>;
using square = fn::mul<arg<0>, arg<0>>;

}  // namespace arrays
