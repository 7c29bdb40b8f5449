// RUN: norm-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{"norm.dense" on argument 0 is not an attribute of this dialect}}
func.func private @f(tensor<4x8xf32> {norm.dense})

// -----

// expected-error @+1 {{needs a ranked tensor, but the type is 'f32'}}
func.func private @f(f32 {norm.inplace = 0}) -> f32

// -----

// expected-error @+1 {{must be a result's index, below 1, but is 1}}
func.func private @f(tensor<4x8xf32> {norm.inplace = 1}) -> tensor<4x8xf32>

// -----

// expected-error @+1 {{must be a result's index, below 1, but is -1}}
func.func private @f(tensor<4x8xf32> {norm.inplace = -1}) -> tensor<4x8xf32>

// -----

// expected-error @+1 {{names a result of type 'tensor<4x8xf16>', but the argument has type 'tensor<4x8xf32>'}}
func.func private @f(tensor<4x8xf32> {norm.inplace = 0}) -> tensor<4x8xf16>

// -----

// expected-error @+1 {{needs the layout of a result}}
func.func private @f(tensor<4x8xf32> {norm.inplace = 0, norm.alignment = 4}) -> tensor<4x8xf32>

// -----

// expected-error @+1 {{on argument 1 names the same result as argument 0}}
func.func private @f(tensor<4x8xf32> {norm.inplace = 0}, tensor<4x8xf32> {norm.inplace = 0 : i32}) -> tensor<4x8xf32>

// -----

// expected-error @+1 {{must be an array<i64> of 2 strides}}
func.func private @f(tensor<4x8xf32> {norm.strides = array<i64: 8>})

// -----

// expected-error @+1 {{must be positive}}
func.func private @f(tensor<4x8xf32> {norm.strides = array<i64: 0, 1>})

// -----

// expected-error @+1 {{must be a power of two from 4 to 16, but is 2}}
func.func private @f(tensor<4x8xf32> {norm.alignment = 2})

// -----

// expected-error @+1 {{must be a power of two from 4 to 16, but is 12}}
func.func private @f(tensor<4x8xf32> {norm.alignment = 12})

// -----

// expected-error @+1 {{must be a power of two from 4 to 16, but is 32}}
func.func private @f(tensor<4x8xf32> {norm.alignment = 32})

// -----

// expected-error @+1 {{unknown op attribute "norm.fast"}}
func.func private @f() attributes {norm.fast}

// -----

// expected-error @+1 {{must be a schedule, but is "row"}}
func.func private @f() attributes {norm.schedule = "row"}

// -----

// expected-error @+1 {{belongs on a named op or a norm.generic}}
func.func private @f() attributes {norm.schedule = #norm.row<lanes = 1, vectors = 1, threads = 32>}

// -----

// expected-error @+1 {{'lanes' must be a power of two, but is 3}}
#schedule = #norm.row<lanes = 3, vectors = 1, threads = 32>

// -----

// expected-error @+1 {{'lanes' must be from 1 to 16, but is 32}}
#schedule = #norm.pointwise<lanes = 32, vectors = 1, threads = 32>

// -----

// expected-error @+1 {{'vectors' must be from 1 to}}
#schedule = #norm.slab<lanes = 1, vectors = 0, threads = 32>

// -----

// expected-error @+1 {{'threads' must be from 1 to 1024, but is 2048}}
#schedule = #norm.stream<lanes = 1, vectors = 1, threads = 2048>

// -----

// expected-error @+1 {{'rows' must be from 1 to 4, but is 5}}
#schedule = #norm.row<lanes = 1, vectors = 1, threads = 256, rows = 5>

// -----

// expected-error @+1 {{'blocks' must be from 1 to}}
#schedule = #norm.row<lanes = 1, vectors = 1, threads = 32, blocks = 100>

// -----

// expected-error @+1 {{'parts' must be from 1 to}}
#schedule = #norm.split<lanes = 1, vectors = 1, threads = 32, parts = 0>

// -----

// expected-error @+1 {{'threads' must divide 32 or be a multiple of it, but is 48}}
#schedule = #norm.row<lanes = 1, vectors = 1, threads = 48>

// -----

// expected-error @+1 {{a block must have whole warps, but has 24 threads}}
#schedule = #norm.row<lanes = 1, vectors = 1, threads = 8, rows = 3>

// -----

// expected-error @+1 {{a cluster holds one row, but 'rows' is 2}}
#schedule = #norm.row<lanes = 1, vectors = 1, threads = 32, rows = 2, blocks = 2>

// -----

// expected-error @+1 {{'kept' must be from 0 to 8, but is 9}}
#schedule = #norm.grid<lanes = 1, vectors = 4, threads = 32, parts = 2, kept = 9>

// -----

// expected-error @+1 {{'cached' and 'remerge' exclude each other}}
#schedule = #norm.grid<lanes = 1, vectors = 4, threads = 32, parts = 2, cached = 1, remerge = true>

// -----

// expected-error @+1 {{'parts' must be from 1 to}}
#schedule = #norm.sweep<lanes = 1, vectors = 1, threads = 32, parts = 0>
