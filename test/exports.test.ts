import { globSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import ts from "typescript";
import { expect, test } from "vitest";

/** A component has the name of the thing that it declares, which is also the name of that thing's model. */
const COMPONENTS = ["Gate", "Join", "Namespace"];

const modules = globSync("{src,policy-pack,dev,test}/**/*.{ts,tsx,js}", { exclude: ["**/node_modules"] }).map((file) =>
  ts.createSourceFile(file, readFileSync(file, "utf8"), ts.ScriptTarget.Latest),
);

/** Users import src/index.ts, and Pulumi imports src/program.ts. */
const ENTRIES = ["src/index.ts", "src/program.ts"];

const exported = modules
  .filter(({ fileName }) => fileName.startsWith("src/") && !ENTRIES.includes(fileName))
  .flatMap(({ fileName: file, statements }) =>
    [...new Set(statements.flatMap(exportedNames))].map((name) => ({
      file,
      name,
      isPassedOn: isPassedOn(name, statements),
    })),
  );

function exportedNames(statement: ts.Statement): string[] {
  if (ts.isExportDeclaration(statement)) return listed(statement.exportClause)?.map(({ name }) => name.text) ?? [];
  const modifiers = (ts.canHaveModifiers(statement) && ts.getModifiers(statement)?.map(({ kind }) => kind)) || [];
  if (!modifiers.includes(ts.SyntaxKind.ExportKeyword) || modifiers.includes(ts.SyntaxKind.DefaultKeyword)) return [];
  return ts.isVariableStatement(statement)
    ? statement.declarationList.declarations.flatMap(boundNames)
    : boundNames(statement as ts.FunctionDeclaration);
}

function boundNames({ name }: { name?: ts.BindingName }): string[] {
  if (!name || ts.isIdentifier(name)) return name ? [name.text] : [];
  return [...name.elements].filter(ts.isBindingElement).flatMap(boundNames);
}

/** Whether a module exports a name that another declares, which gives the name no second meaning. */
function isPassedOn(name: string, statements: readonly ts.Statement[]): boolean {
  return statements.some((statement) => ts.isExportDeclaration(statement) && exportedNames(statement).includes(name));
}

function listed(clause: ts.NamedImportBindings | ts.NamedExportBindings | undefined) {
  return clause && "elements" in clause ? [...clause.elements] : undefined;
}

/** As `file name`. A module that imports a whole file, at its start or later, is taken to use each name that it has. */
function importsOf({ fileName, statements, text }: ts.SourceFile): string[] {
  const from = (specifier: string, names: readonly string[] | undefined) =>
    (names ?? [...new Set(text.match(/\w+/g))]).map((name) => `${join(dirname(fileName), specifier)} ${name}`);
  const atStart = statements.flatMap((statement) => {
    if (!ts.isImportDeclaration(statement) && !ts.isExportDeclaration(statement)) return [];
    const specifier = (statement.moduleSpecifier as ts.StringLiteral | undefined)?.text ?? "";
    const clause = ts.isImportDeclaration(statement) ? statement.importClause?.namedBindings : statement.exportClause;
    if (!specifier.startsWith(".")) return [];
    if (!clause) return from(specifier, ts.isExportDeclaration(statement) ? ["*"] : []);
    return from(
      specifier,
      listed(clause)?.map(({ name, propertyName = name }) => propertyName.text),
    );
  });
  const later = [...text.matchAll(/\bimport\("(\.[^"]+)"\)/g)].flatMap(([, specifier = ""]) =>
    from(specifier, undefined),
  );
  return [...atStart, ...later];
}

test("no two files of src/ export different things under one name", () => {
  const declared = exported.filter(({ isPassedOn }) => !isPassedOn);
  const twice = [...Map.groupBy(declared, ({ name }) => name)]
    .filter(([name, places]) => places.length > (COMPONENTS.includes(name) ? 2 : 1))
    .map(([name, places]) => `${name}: ${places.map(({ file }) => file).join(", ")}`);
  expect(declared).toContainEqual({ file: "src/stack/config/load.ts", name: "loadStack", isPassedOn: false });
  expect(twice).toEqual([]);
});

test("each export of src/ has an importer", () => {
  const imported = new Set(modules.flatMap(importsOf));
  const unused = exported.filter(({ file, name }) => !imported.has(`${file} ${name}`) && !imported.has(`${file} *`));
  expect(unused.map(({ file, name }) => `${file} ${name}`)).toEqual([]);
});
