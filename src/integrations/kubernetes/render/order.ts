import type { Resource } from './resource.ts';

/** The resources of the input that this one names in `dependsOn`. */
export function dependenciesOf(resource: Resource, all: readonly Resource[]): Resource[] {
  return (resource.setup.dependsOn ?? []).flatMap(({ name, namespace = resource.namespace }) =>
    all.filter((other) => other.name === name && other.namespace === namespace),
  );
}

/** Puts each resource after its dependencies, so that their Jobs exist when its pod looks for them. */
export function inDependencyOrder(resources: readonly Resource[]): Resource[] {
  const ordered = new Set<Resource>();
  const visit = (resource: Resource, path: Resource[]): void => {
    if (ordered.has(resource)) return;
    if (path.includes(resource)) {
      const circle = [...path.slice(path.indexOf(resource)), resource].map(({ name }) => name).join(' > ');
      throw resource.spec.get('dependsOn').fault(`goes in a circle: ${circle}. Remove one of these.`);
    }
    for (const dependency of dependenciesOf(resource, resources)) visit(dependency, [...path, resource]);
    ordered.add(resource);
  };
  for (const resource of resources) visit(resource, []);
  return [...ordered];
}
