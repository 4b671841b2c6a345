//! Depth-first block orders, and the dominator and post-dominator trees.

use slotmap::{Key, SecondaryMap};

use crate::{BlockId, Function, Instr, Properties};

/// The CFG, or the reverse CFG. The root of the latter is the null block, a virtual exit.
#[derive(Clone, Copy)]
enum Graph<'a> {
    Forward(&'a Function),
    /// The slice has the successors of the virtual exit, sorted.
    Reverse(&'a Function, &'a [BlockId]),
}

impl Graph<'_> {
    fn get_root(self) -> Option<BlockId> {
        match self {
            Graph::Forward(func) => func.get_entry_block(),
            Graph::Reverse(..) => Some(BlockId::null()),
        }
    }

    /// Returns a dense index of `block`, which is at most [`Function::count_blocks`].
    fn get_index(self, block: BlockId) -> usize {
        let (Graph::Forward(func) | Graph::Reverse(func, _)) = self;
        if block.is_null() { func.count_blocks() } else { func.get_block(block).number() }
    }

    fn get_successor(self, block: BlockId, index: usize) -> Option<BlockId> {
        match self {
            Graph::Forward(func) => func.get_block(block).get_edges().get(index).map(|edge| edge.block),
            Graph::Reverse(_, exits) if block.is_null() => exits.get(index).copied(),
            Graph::Reverse(func, _) => func.get_block(block).predecessors().get(index).copied(),
        }
    }

    fn for_each_predecessor(self, block: BlockId, visit: impl FnMut(BlockId)) {
        match self {
            Graph::Forward(func) => func.get_block(block).predecessors().iter().copied().for_each(visit),
            Graph::Reverse(func, exits) => {
                let virtual_exit = exits.binary_search(&block).ok().map(|_| BlockId::null());
                func.get_block(block).iter_successors().chain(virtual_exit).for_each(visit)
            }
        }
    }
}

/// A depth-first search of a graph from its root.
struct DepthFirstSearch {
    preorder: Vec<BlockId>,
    /// For each block in `preorder`, the preorder index of its parent in the spanning tree.
    parents: Vec<usize>,
    postorder: Vec<BlockId>,
}

impl DepthFirstSearch {
    fn compute(graph: Graph) -> DepthFirstSearch {
        let node_count = graph.get_index(BlockId::null()) + 1;
        let [preorder, postorder] = [(); 2].map(|()| Vec::with_capacity(node_count));
        let mut dfs = DepthFirstSearch { preorder, parents: Vec::with_capacity(node_count), postorder };
        let mut visited = vec![false; node_count];
        // The preorder index of each block on the current path, and the index of its next successor.
        let mut path = Vec::<(usize, usize)>::with_capacity(node_count);
        let mut next = graph.get_root();
        loop {
            if let Some(block) = next.filter(|&block| !std::mem::replace(&mut visited[graph.get_index(block)], true)) {
                dfs.parents.push(path.last().map_or(0, |(parent, _)| *parent));
                path.push((dfs.preorder.len(), 0));
                dfs.preorder.push(block);
            }
            let Some((position, successor_index)) = path.last_mut() else { return dfs };
            next = graph.get_successor(dfs.preorder[*position], *successor_index);
            *successor_index += 1;
            if next.is_none() {
                dfs.postorder.push(dfs.preorder[*position]);
                path.pop();
            }
        }
    }
}

/// Returns the reachable blocks in depth-first preorder.
pub fn compute_depth_first_order(func: &Function) -> Vec<BlockId> {
    DepthFirstSearch::compute(Graph::Forward(func)).preorder
}

/// Returns the reachable blocks in reverse post-order: each precedes its successors, except along back edges.
pub fn compute_reverse_post_order(func: &Function) -> Vec<BlockId> {
    let mut order = DepthFirstSearch::compute(Graph::Forward(func)).postorder;
    order.reverse();
    order
}

#[derive(Clone, Copy)]
struct DomTreeNode {
    parent: Option<BlockId>,
    /// The index of the block in `DominatorTree::order`. The blocks that it dominates follow it contiguously.
    position: usize,
    subtree_size: usize,
}

/// The dominator tree or the post-dominator tree. As in LLVM, every block dominates an unreachable one.
pub struct DominatorTree {
    nodes: SecondaryMap<BlockId, DomTreeNode>,
    order: Vec<BlockId>,
}

impl DominatorTree {
    /// Computes the dominator tree of `func`.
    pub fn compute(func: &Function) -> DominatorTree {
        Self::from_graph(Graph::Forward(func))
    }

    /// Computes the post-dominator tree of `func`, in which a block dominates another if it is on every path from that
    /// block to an exit. It is a forest if there are several exits. An infinite loop exits at its last block.
    pub fn compute_post_dominators(func: &Function) -> DominatorTree {
        let mut reaches_exit = vec![false; func.count_blocks()];
        let mut blocks: Vec<BlockId> = func.iter_blocks().collect();
        blocks.sort_by_key(|&block| func.get_block(block).get_edges().is_empty());
        let mut exits = Vec::new();
        for block in blocks.into_iter().rev() {
            let mut worklist = Vec::from_iter((!reaches_exit[func.get_block(block).number()]).then_some(block));
            exits.extend(&worklist);
            while let Some(block) = worklist.pop().map(|block| func.get_block(block)) {
                if !std::mem::replace(&mut reaches_exit[block.number()], true) {
                    worklist.extend(block.predecessors());
                }
            }
        }
        exits.sort_unstable();
        Self::from_graph(Graph::Reverse(func, &exits))
    }

    fn from_graph(graph: Graph) -> DominatorTree {
        let dfs = DepthFirstSearch::compute(graph);
        let parents = compute_immediate_dominators(graph, &dfs);
        let mut sizes = vec![1; parents.len()];
        (1..parents.len()).rev().for_each(|node| sizes[parents[node]] += sizes[node]);

        let mut tree = DominatorTree { nodes: SecondaryMap::with_capacity(parents.len()), order: dfs.preorder.clone() };
        // For each node, the index in `tree.order` of its next child.
        let mut next_child_positions = vec![0; parents.len()];
        for (node, &block) in dfs.preorder.iter().enumerate() {
            let position = next_child_positions[parents[node]];
            next_child_positions[parents[node]] += sizes[node];
            next_child_positions[node] = position + 1;
            tree.order[position] = block;
            let parent = Some(dfs.preorder[parents[node]]).filter(|parent| node > 0 && !parent.is_null());
            // The map ignores the null block.
            tree.nodes.insert(block, DomTreeNode { parent, position, subtree_size: sizes[node] });
        }
        tree
    }

    /// Returns true if `block` is reachable from the entry block.
    #[inline]
    pub fn is_reachable(&self, block: BlockId) -> bool {
        self.nodes.contains_key(block)
    }

    /// Iterates over the blocks that `block` immediately dominates, in depth-first order of the CFG.
    pub fn iter_children(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        let descendants =
            self.nodes.get(block).map_or(0..0, |node| node.position + 1..node.position + node.subtree_size);
        let get_child = move |position| descendants.contains(&position).then(|| self.order[position]);
        let first = self.nodes.get(block).and_then(|node| get_child(node.position + 1));
        std::iter::successors(first, move |&child| {
            get_child(self.nodes[child].position + self.nodes[child].subtree_size)
        })
    }

    /// Returns the immediate dominator of `block`, or `None` for the entry block and unreachable blocks.
    pub fn get_immediate_dominator(&self, block: BlockId) -> Option<BlockId> {
        self.nodes.get(block)?.parent
    }

    /// Returns the reachable blocks in preorder of the dominator tree.
    pub fn get_preorder(&self) -> &[BlockId] {
        self.order.strip_prefix(&[BlockId::null()]).unwrap_or(&self.order)
    }

    /// Returns true if every path from the entry block to `later` passes through `earlier`. Takes constant time.
    #[inline]
    pub fn dominates_block(&self, earlier: BlockId, later: BlockId) -> bool {
        self.nodes.get(later).is_none_or(|later| {
            self.nodes.get(earlier).is_some_and(|earlier| {
                (earlier.position..earlier.position + earlier.subtree_size).contains(&later.position)
            })
        })
    }

    /// Returns true if `earlier` dominates `later`. An instruction dominates itself.
    #[inline]
    pub fn dominates_instr(&self, earlier: Instr, later: Instr) -> bool {
        if earlier.get_block() == later.get_block() {
            !later.is_before(earlier)
        } else {
            self.dominates_block(earlier.get_block(), later.get_block())
        }
    }

    /// Returns the nearest common dominator of `first` and `second`, or `None` if either is unreachable.
    pub fn find_nearest_common_dominator(&self, first: BlockId, second: BlockId) -> Option<BlockId> {
        let mut ancestors = std::iter::successors(Some(first), |&block| self.get_immediate_dominator(block));
        ancestors
            .find(|&block| self.dominates_block(block, second))
            .filter(|_| self.is_reachable(first) && self.is_reachable(second))
    }
}

/// Computes the immediate dominator of each node with the Semi-NCA algorithm. Nodes are indices in `dfs.preorder`.
fn compute_immediate_dominators(graph: Graph, dfs: &DepthFirstSearch) -> Vec<usize> {
    let count = dfs.preorder.len();
    let mut positions = vec![None; graph.get_index(BlockId::null()) + 1];
    dfs.preorder.iter().zip(0..).for_each(|(&block, position)| positions[graph.get_index(block)] = Some(position));

    let mut semi: Vec<usize> = (0..count).collect();
    // A forest of the processed nodes, with the minimum semidominator on each compressed path.
    let (mut ancestors, mut min_semi, mut path) = (dfs.parents.clone(), semi.clone(), Vec::new());
    for node in (1..count).rev() {
        graph.for_each_predecessor(dfs.preorder[node], |predecessor| {
            let Some(from) = positions[graph.get_index(predecessor)] else { return };
            path.extend(
                std::iter::successors(Some(from), |&step| Some(ancestors[step]))
                    .take_while(|&step| step > node && ancestors[step] > node),
            );
            for step in path.drain(..).rev() {
                min_semi[step] = min_semi[step].min(min_semi[ancestors[step]]);
                ancestors[step] = ancestors[ancestors[step]];
            }
            semi[node] = semi[node].min(min_semi[from]);
        });
        min_semi[node] = semi[node];
    }

    // The immediate dominator is the nearest ancestor at or above the semidominator. Skew-binary jump pointers find it
    // in logarithmic time, even in a ladder graph of thousands of blocks.
    let mut parents = dfs.parents.clone();
    let (mut jumps, mut depths) = (vec![0; count], vec![0; count]);
    for node in 1..count {
        let mut parent = parents[node];
        while parent > semi[node] {
            parent = if jumps[parent] > semi[node] { jumps[parent] } else { parents[parent] };
        }
        let jump = jumps[parent];
        jumps[node] =
            if depths[parent] - depths[jump] == depths[jump] - depths[jumps[jump]] { jumps[jump] } else { parent };
        (parents[node], depths[node]) = (parent, depths[parent] + 1);
    }
    parents
}

/// Returns the first instruction that may use a virtual register before its def. `func` must pass the verifier. Returns
/// `None` if it is not in SSA form.
pub fn find_use_before_def(func: &Function) -> Option<Instr<'_>> {
    if !func.is_ssa() {
        return None;
    }
    let (dominators, is_tracked) =
        (DominatorTree::compute(func), func.properties.contains(Properties::TRACKS_LIVENESS));
    // The verifier checks the other blocks.
    let unchecked = func
        .iter_blocks()
        .filter(|&block| !is_tracked || Some(block) == func.get_entry_block() || !dominators.is_reachable(block));
    let def_dominates_use = |def: Instr, user: Instr| match def.get_block() == user.get_block() {
        true => def.is_before(user),
        false => {
            dominators.is_reachable(def.get_block()) && dominators.dominates_block(def.get_block(), user.get_block())
        }
    };
    unchecked
        .flat_map(|block| func.iter_instrs(block))
        .filter(|instr| !instr.opcode().is_phi() && !instr.opcode().is_debug())
        .find(|&user| {
            user.iter_uses()
                .filter_map(|use_operand| func.get_vreg_def(use_operand.reg.as_vreg()?))
                .any(|def| !def_dominates_use(def, user))
        })
}
