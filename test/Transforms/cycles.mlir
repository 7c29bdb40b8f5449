// DEFINE: %{refuse} = norm-opt %s --split-input-file --verify-diagnostics
// RUN: %{refuse} --norm-raise --norm-fuse
// RUN: %{refuse} --norm-fold-batch-norm
// RUN: %{refuse} --norm-split-products
// RUN: %{refuse} --norm-split-sums
// RUN: %{refuse} --norm-insert-copies
// RUN: %{refuse} --norm-select-schedule
// RUN: %{refuse} --norm-emit-kernels

// expected-error @below {{this uses a tensor before 'tensor.cast' defines it}}
%0 = tensor.cast %1 : tensor<?xf32> to tensor<4xf32>
%1 = tensor.cast %0 : tensor<4xf32> to tensor<?xf32>
%y, %rstd = norm.rms_norm %0 axes = [0] epsilon = 0.0
    : (tensor<4xf32>) -> (tensor<4xf32>, tensor<f32>)

// -----

func.func @unreachable() {
  return
^first:
  %0 = math.exp %y : tensor<4xf32>
  cf.br ^second
^second:
  // expected-error @below {{this uses a tensor before 'math.exp' defines it}}
  %y, %rstd = norm.rms_norm %0 axes = [0] epsilon = 0.0
      : (tensor<4xf32>) -> (tensor<4xf32>, tensor<f32>)
  cf.br ^first
}

// -----

// A region with no norm is not looked into.
%0 = tensor.cast %1 : tensor<?xf32> to tensor<4xf32>
%1 = tensor.cast %0 : tensor<4xf32> to tensor<?xf32>
