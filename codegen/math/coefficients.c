/* The constants of the inline math functions. Written by tools/fit_math.py: change that, not this. */
#include "codegen/math/coefficients.h"

/* clang-format off */

const math_format math_float32 = {
    .fraction_bits = 23,
    .exponent_bias = 127,
    .short_turn_bits = 12,
    .ln2 = {2, (const double[]){
        0x1.62e4p-1, 0x1.7f7d1cp-20,
    }},
    .log10_2 = {2, (const double[]){
        0x1.344p-2, 0x1.3509f8p-18,
    }},
    .quarter_turn = {3, (const double[]){
        0x1.921fb4p+0, 0x1.4442dp-24, 0x1.84698ap-48,
    }},
    .short_quarter_turn = {5, (const double[]){
        0x1.92p+0, 0x1.fb4p-12, 0x1.444p-24, 0x1.68cp-39,
        0x1.1a6264p-54,
    }},
    /* Relative error 2^-26.1. */
    .exp = {5, (const double[]){
        0x1.fffffep-2, 0x1.5554b4p-3, 0x1.5556f2p-5, 0x1.12256p-7,
        0x1.6b9ca4p-10,
    }},
    /* Relative error 2^-23.4. */
    .exp2 = {5, (const double[]){
        0x1.62e42ap-1, 0x1.ebf9c2p-3, 0x1.c6b6d8p-5, 0x1.3ce8acp-7,
        0x1.5bda42p-10,
    }},
    /* Relative error 2^-25.1. */
    .log = {8, (const double[]){
        -0x1.000014p-1, 0x1.5555e4p-2, -0x1.ffddep-3, 0x1.99221ap-3,
        -0x1.58855ep-3, 0x1.32d644p-3, -0x1.ee4586p-4, 0x1.bb980ap-5,
    }},
    /* Relative error 2^-25.3. */
    .sinh = {3, (const double[]){
        0x1.555598p-3, 0x1.10f76p-7, 0x1.ab428ap-13,
    }},
    /* Relative error 2^-27.7. */
    .sin = {3, (const double[]){
        -0x1.555544p-3, 0x1.1106aap-7, -0x1.990d74p-13,
    }},
    /* Relative error 2^-24.4. */
    .cos = {3, (const double[]){
        -0x1.ffffa8p-2, 0x1.553c76p-5, -0x1.63f71ep-10,
    }},
    /* Relative error 2^-29.0. */
    .tan = {7, (const double[]){
        0x1.555564p-2, 0x1.110c8p-3, 0x1.bb0dbep-5, 0x1.5a9d3ap-6,
        0x1.6e0e96p-7, -0x1.679df8p-12, 0x1.2cf9cep-8,
    }},
    /* Relative error 2^-27.6. */
    .asin = {5, (const double[]){
        0x1.5555c8p-3, 0x1.330204p-4, 0x1.747bb8p-5, 0x1.8c3e5p-6,
        0x1.595c6p-5,
    }},
    /* Relative error 2^-25.8. */
    .atan = {8, (const double[]){
        -0x1.5554dcp-2, 0x1.9978ecp-3, -0x1.230a96p-3, 0x1.b4dee4p-4,
        -0x1.3551bep-4, 0x1.61f228p-5, -0x1.0c1e02p-6, 0x1.7eb704p-9,
    }},
    /* Relative error 2^-24.6. */
    .erf = {8, (const double[]){
        0x1.06ebaep-3, 0x1.45f29p-1, 0x1.a523b6p-4, -0x1.3cbd96p-6,
        0x1.d3fa6ep-13, 0x1.44904p-10, -0x1.8a6cd4p-12, 0x1.50625p-15,
    }},
    /* Relative error 2^-27.0. */
    .erfc = {10, (const double[]){
        -0x1.06ebe6p-2, -0x1.9b3c76p-1, 0x1.fa01aap-2, -0x1.aed32p-5,
        0x1.f37d3cp-3, -0x1.d65c96p-3, 0x1.613df8p-3, -0x1.cad546p-2,
        0x1.cb05cap-2, -0x1.2097ap-3,
    }},
};

const math_format math_float64 = {
    .fraction_bits = 52,
    .exponent_bias = 1023,
    .short_turn_bits = 20,
    .ln2 = {2, (const double[]){
        0x1.62e42fefa3p-1, 0x1.3de6af278ece6p-42,
    }},
    .log10_2 = {2, (const double[]){
        0x1.34413509f7p-2, 0x1.3fde623e2566bp-43,
    }},
    .quarter_turn = {3, (const double[]){
        0x1.921fb54442d18p+0, 0x1.1a62633145c06p-54, 0x1.c1cd129024e09p-107,
    }},
    .short_quarter_turn = {4, (const double[]){
        0x1.921fb544p+0, 0x1.0b4611a6p-34, 0x1.3198a2ep-69, 0x1.b839a252049c1p-104,
    }},
    /* Relative error 2^-55.6. */
    .exp = {10, (const double[]){
        0x1.0000000000005p-1, 0x1.555555555554cp-3, 0x1.5555555552222p-5, 0x1.1111111115782p-7,
        0x1.6c16c17ee2f49p-10, 0x1.a01a018440e68p-13, 0x1.a019a7739aadap-16, 0x1.71de6bec4a767p-19,
        0x1.28a1d64dd9fa8p-22, 0x1.ae91a33dfc98p-26,
    }},
    /* Relative error 2^-57.8. */
    .exp2 = {11, (const double[]){
        0x1.62e42fefa39efp-1, 0x1.ebfbdff82c59cp-3, 0x1.c6b08d704a0d5p-5, 0x1.3b2ab6fba11f5p-7,
        0x1.5d87fe78b38c7p-10, 0x1.4309130c011adp-13, 0x1.ffcbfbf9801bap-17, 0x1.62bfcddeadffdp-20,
        0x1.b5260c5bbdf6bp-24, 0x1.e6119fa310b2cp-28, 0x1.e81085efb62d6p-32,
    }},
    /* Relative error 2^-56.7. */
    .log = {20, (const double[]){
        -0x1.ffffffffffffbp-2, 0x1.55555555555c3p-2, -0x1.0000000000dc6p-2, 0x1.9999999989809p-3,
        -0x1.55555553fe158p-3, 0x1.24924929f154cp-3, -0x1.00000077e2dffp-3, 0x1.c71c70eef5faep-4,
        -0x1.99996e1721383p-4, 0x1.745ce36df6f14p-4, -0x1.55598240029abp-4, 0x1.3b1ff51736db1p-4,
        -0x1.2463ca28e8f06p-4, 0x1.1011b3e76294p-4, -0x1.ffef23c7b856ap-5, 0x1.f2a997467dd8p-5,
        -0x1.e9a55065624fp-5, 0x1.9faedd803c0dep-5, -0x1.e0ebed8d2b3c1p-6, 0x1.07ff9b9e3e1a3p-7,
    }},
    /* Relative error 2^-35.8. */
    .pow_log2 = {13, (const double[]){
        0x1.71547652d001fp+0, -0x1.715476560bd76p-1, 0x1.ec709ccdad2fbp-2, -0x1.71546f28057b1p-2,
        0x1.2777245044bf5p-2, -0x1.ec7576acbebcap-3, 0x1.a601254cb6043p-3, -0x1.70a5bf7e6e2cdp-3,
        0x1.48b5b7b7c713cp-3, -0x1.3193e3a65f1bbp-3, 0x1.1c401f22206ebp-3, -0x1.a1f8872d557acp-4,
        0x1.373a45fe361a2p-5,
    }},
    /* Relative error 2^-28.9. */
    .pow_exp2 = {6, (const double[]){
        0x1.62e430af213ffp-1, 0x1.ebfbdc3c2fa0ap-3, 0x1.c6aee8920b7ep-5, 0x1.3b2d4ceab31bdp-7,
        0x1.5f3e51b4dc412p-10, 0x1.41fbc299406bap-13,
    }},
    /* Relative error 2^-75.6. */
    .atanh = {9, (const double[]){
        0x1.999999999999ap-3, 0x1.2492492492359p-3, 0x1.c71c71c747cbfp-4, 0x1.745d172d664efp-4,
        0x1.3b13b938fd823p-4, 0x1.110f74e2d7826p-4, 0x1.e2497ca4b243ap-5, 0x1.a7452d448e7bcp-5,
        0x1.da546643e451cp-5,
    }},
    /* Relative error 2^-53.2. */
    .sinh = {6, (const double[]){
        0x1.555555555547bp-3, 0x1.1111111121e8p-7, 0x1.a01a018487389p-13, 0x1.71de4f088c8d2p-19,
        0x1.ae54a979abccp-26, 0x1.66f75bd9cc246p-33,
    }},
    /* Relative error 2^-57.5. */
    .sin = {6, (const double[]){
        -0x1.5555555555545p-3, 0x1.111111110f25fp-7, -0x1.a01a019b4b6fp-13, 0x1.71de34ca2869bp-19,
        -0x1.ae5ddd5d0a895p-26, 0x1.5d6b1f294d712p-33,
    }},
    /* Relative error 2^-53.4. */
    .cos = {6, (const double[]){
        -0x1.fffffffffff79p-2, 0x1.555555554d9dep-5, -0x1.6c16c1629e2f2p-10, 0x1.a019f6e0fe229p-16,
        -0x1.27decaa0723fep-22, 0x1.1b67e41ca6b1ep-29,
    }},
    /* Relative error 2^-58.9. */
    .tan = {15, (const double[]){
        0x1.5555555555566p-2, 0x1.111111110fc3cp-3, 0x1.ba1ba1bb3f7bp-5, 0x1.664f48421f7ep-6,
        0x1.226e3ddec97efp-7, 0x1.d6d25d3a50fb7p-9, 0x1.7db9213fd0469p-10, 0x1.3471a58bbb1a8p-11,
        0x1.01a277b4af411p-12, 0x1.49da903d15b29p-14, 0x1.3efc75a5c9155p-14, -0x1.33797911fb044p-15,
        0x1.e4236534bfe7cp-15, -0x1.e1b0ed6278de8p-16, 0x1.697f279704cdcp-17,
    }},
    /* Relative error 2^-55.9. */
    .asin = {12, (const double[]){
        0x1.555555555539p-3, 0x1.333333336e837p-4, 0x1.6db6db4277cb5p-5, 0x1.f1c72c3a00461p-6,
        0x1.6e89f423c1c6dp-6, 0x1.1c6be3812f943p-6, 0x1.c6fd9a0778b38p-7, 0x1.8ec41185d061fp-7,
        0x1.abc58705fd4aap-8, 0x1.3ffbad0a46cdp-6, -0x1.09de8e00fad54p-6, 0x1.057173048fcp-5,
    }},
    /* Relative error 2^-55.0. */
    .atan = {19, (const double[]){
        -0x1.555555555544cp-2, 0x1.9999999984111p-3, -0x1.2492491fa2211p-3, 0x1.c71c709e1ee2p-4,
        -0x1.745d02316f72bp-4, 0x1.3b12b2ee2f51fp-4, -0x1.11089d2f6945ep-4, 0x1.e178194201a34p-5,
        -0x1.ad32c31260accp-5, 0x1.7ee41225f28afp-5, -0x1.4f456548bcb8ep-5, 0x1.1716570bfb12bp-5,
        -0x1.a7280450d1314p-6, 0x1.162dacd1f22abp-6, -0x1.2cf9acdebe3ap-7, 0x1.f971df9e2062bp-9,
        -0x1.312e29c54f4dp-10, 0x1.d3c265b607032p-13, -0x1.53ec15dea7567p-16,
    }},
    /* Relative error 2^-53.4. */
    .erf = {23, (const double[]){
        0x1.06eba8214db65p-3, 0x1.45f306dc9c9cep-1, 0x1.a4f4e2a18cf17p-4, -0x1.39668585ed836p-6,
        -0x1.b6b6e3983accbp-13, 0x1.bca6cfa6ae85ep-10, -0x1.3568a1eb1b2bdp-11, 0x1.b3a65c1a60847p-16,
        0x1.0d890a79b07e5p-14, -0x1.eb21069d81dafp-16, 0x1.6e0dc94ae6bc7p-19, 0x1.e83617b7990e4p-19,
        -0x1.4e393a139bcfap-19, 0x1.df741b6935a89p-21, -0x1.a12f74db7474cp-23, 0x1.1b594e4eeecd5p-26,
        0x1.67a61c3332219p-28, -0x1.5cc587f69a3bp-29, 0x1.38e7f2260fc75p-31, -0x1.62d5f986f4549p-34,
        0x1.03a1d2c8e09adp-37, -0x1.c37ee60dd9955p-42, 0x1.64741091eddd1p-47,
    }},
    /* Relative error 2^-54.2. */
    .erfc = {24, (const double[]){
        -0x1.10b88b06b452fp-1, -0x1.2aee091d9c177p-2, 0x1.094ade632e3c6p-1, -0x1.6a3dfe532c7c7p-4,
        -0x1.e70bc78646073p-3, -0x1.2aedb3b7e86cdp-5, 0x1.13501a725b8dbp-2, 0x1.45c0e9ee46401p-4,
        -0x1.f314e81b82455p-3, -0x1.92ce2f26c6e67p-3, 0x1.955873bd916bfp-3, 0x1.47e3f8bdcbc4p-2,
        -0x1.d06d8c5778eebp-5, -0x1.9fb9a18ec3b4ep-2, -0x1.6e459ff0c8a9ep-3, 0x1.6590fc88faca1p-2,
        0x1.bc263de17a584p-2, -0x1.7fdcade4ff8a7p-4, -0x1.149533aafa234p-1, -0x1.fffd58cf4bbp-3,
        0x1.903d3ca3717f3p-2, 0x1.93f39b3721425p-2, -0x1.022d91a3f3584p-3, -0x1.aa02ac20984f4p-3,
    }},
};
