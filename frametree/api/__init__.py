"""The public functions.

Each checks its arguments, reads the node table into a `Tree` and the data into a `Source`, calls
the layers below, and gives the result back in the caller's library. Their docstrings are the API
reference.
"""

from frametree.api.changing import explain_change as explain_change
from frametree.api.changing import plot_change as plot_change
from frametree.api.comparing import bins as bins
from frametree.api.comparing import compare as compare
from frametree.api.comparing import explain as explain
from frametree.api.comparing import gains as gains
from frametree.api.curves import plot_survival as plot_survival
from frametree.api.curves import survival as survival
from frametree.api.exploring import chi_square as chi_square
from frametree.api.exploring import contingency as contingency
from frametree.api.exploring import entropy as entropy
from frametree.api.exploring import information_gain as information_gain
from frametree.api.exploring import scan_thresholds as scan_thresholds
from frametree.api.exporting import to_expr as to_expr
from frametree.api.exporting import to_sql as to_sql
from frametree.api.fitting import fit_cart as fit_cart
from frametree.api.fitting import fit_id3 as fit_id3
from frametree.api.fitting import fit_tree as fit_tree
from frametree.api.judging import cross_validate as cross_validate
from frametree.api.judging import evaluate as evaluate
from frametree.api.judging import pruning_path as pruning_path
from frametree.api.judging import rank_splits as rank_splits
from frametree.api.judging import stability as stability
from frametree.api.predicting import augment as augment
from frametree.api.predicting import predict as predict
from frametree.api.reading import coefficients as coefficients
from frametree.api.reading import importance as importance
from frametree.api.reading import rules as rules
from frametree.api.reporting import report as report
from frametree.api.reshaping import prune as prune
from frametree.api.reshaping import refit as refit
from frametree.api.reshaping import regrow as regrow
from frametree.api.showing import plot_gains as plot_gains
from frametree.api.showing import plot_segments as plot_segments
from frametree.api.showing import plot_split as plot_split
from frametree.api.showing import plot_tree as plot_tree
from frametree.api.showing import to_dict as to_dict
from frametree.api.showing import to_dot as to_dot
from frametree.api.showing import to_html as to_html
from frametree.api.showing import to_text as to_text
from frametree.errors import DataError as DataError
from frametree.errors import DataWarning as DataWarning
from frametree.errors import FrametreeError as FrametreeError
from frametree.errors import OptionError as OptionError
from frametree.errors import TreeError as TreeError
