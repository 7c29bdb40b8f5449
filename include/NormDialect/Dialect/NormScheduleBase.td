//===- NormScheduleBase.td - What GPU schedules have in common ------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef NORMDIALECT_DIALECT_NORMSCHEDULEBASE_TD
#define NORMDIALECT_DIALECT_NORMSCHEDULEBASE_TD

include "NormDialect/Dialect/NormBase.td"
include "mlir/IR/AttrTypeBase.td"

def Norm_TiledScheduleAttr : AttrInterface<"TiledScheduleAttr"> {
  let cppNamespace = "::mlir::norm";
  let description = [{
    A schedule whose blocks have `rows` times `threads` threads, each of which
    takes `vectors` vectors of `lanes` elements in one step.
  }];
  let methods = [
    InterfaceMethod<"Returns whether threads lie across columns.", "bool",
                    "getColumns", (ins), "", "return false;">,
    InterfaceMethod<"Returns the blocks of a cluster.", "int64_t", "getBlocks",
                    (ins), "", "return 1;">,
    InterfaceMethod<"Returns all parameters, starting with the four above.",
                    "::mlir::norm::ScheduleParameters", "getParameters">,
    InterfaceMethod<"Returns the same kind of schedule, or null if invalid.",
                    "::mlir::Attribute", "withParameters",
                    (ins "const ::mlir::norm::ScheduleParameters &":$all)>
  ];
}

// `most` is C++, and may use the parameters before this one.
class Norm_Parameter<string type, string most, int least>
    : AttrOrTypeParameter<type, ""> {
  string bounds = most # ", " # least;
}
class Norm_Number<string most> : Norm_Parameter<"int64_t", most, 1>;
class Norm_Count<string most, int least = 1>
    : Norm_Parameter<"int64_t", most, least> {
  let defaultValue = !cast<string>(least);
}
def Norm_Flag : Norm_Parameter<"bool", "1", 0> { let defaultValue = "false"; }

class Norm_Hint<string most, string type = "int64_t">
    : Norm_Parameter<"std::optional<" # type # ">", most, 0> {
  let defaultValue = "std::nullopt";
  let printer = "$_printer << *$_self";
}
def Norm_FlagHint : Norm_Hint<"1", "bool"> {
  let printer = [{ $_printer << (*$_self ? "true" : "false") }];
}

class Norm_Schedule<string name, string scheduleMnemonic, dag ownParameters>
    : AttrDef<Norm_Dialect, name # "Schedule",
              [DeclareAttrInterfaceMethods<Norm_TiledScheduleAttr>]> {
  let mnemonic = scheduleMnemonic;
  let parameters = !con((ins Norm_Number<"kVectorBytes">:$lanes,
                             Norm_Number<"kMaxVectorsPerThread">:$vectors,
                             Norm_Number<"kMaxBlockThreads">:$threads,
                             Norm_Count<"kMaxBlockThreads / threads">:$rows),
                        ownParameters);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;

  list<int> numbers = !range(!size(parameters));
  list<string> names = !foreach(i, numbers, !getdagname(parameters, i));
  list<Norm_Parameter> kinds =
      !foreach(i, numbers, !getdagarg<Norm_Parameter>(parameters, i));
  // C++ for the verifier: whether the threads lie across columns, and what the
  // parameters must meet beside their bounds.
  code layout = !if(!empty(!filter(n, names, !eq(n, "columns"))), "false",
                    "columns");
  code ownChecks = "";

  let extraClassDefinition =
      "ScheduleParameters $cppClass::getParameters() const { return {" #
      !interleave(!foreach(n, names,
          "{\"" # n # "\", getImpl()->" # n # "}"), ", ") # "}; }\n" #
      "Attribute $cppClass::withParameters(const ScheduleParameters &all) " #
      "const { return getChecked(silently(*this), getContext(), " #
      !interleave(!foreach(i, numbers,
          "all[" # i # "].as<" # kinds[i].cppType # ">()"), ", ") # "); }\n" #
      "LogicalResult $cppClass::verify(ErrorEmitter error, " #
      !interleave(!foreach(i, numbers, kinds[i].cppType # " " # names[i]),
                  ", ") # ") {" # ownChecks # "return failure(" #
      !interleave(!foreach(i, numbers,
          "failed(verifyRange(error, \"" # names[i] # "\", " # names[i] # ", " #
          kinds[i].bounds # ")) || "), "") #
      "failed(verifyTile(error, lanes, threads, rows, " #
      !if(!empty(!filter(n, names, !eq(n, "blocks"))), "1", "blocks") # ", " #
      layout # "))); }";
}

#endif // NORMDIALECT_DIALECT_NORMSCHEDULEBASE_TD
